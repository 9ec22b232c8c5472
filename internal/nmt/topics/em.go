package topics

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
)

// sourceWeight is the power to which the source words' likelihood is raised. Letters and markup come in bursts, and at
// full weight they part a manual's prose from its code. The steps stay exact for the weighted bound.
const sourceWeight = 0.3

// fitting is the state of variational EM. The posterior is taken to be q(θ) q(z) q(a). Each step below sets one factor,
// or the parameters, to the best for the bound given all the rest, so the bound cannot fall.
type fitting struct {
	Options
	model     *Model
	documents [][]pair
	pairs     []*pair // those of all the documents
	moves     jumps   // expected under q(a)
}

func newFitting(documents [][]pair, o Options) *fitting {
	f := &fitting{Options: o, model: &Model{}, documents: documents}
	for _, document := range documents {
		for n := range document {
			document[n].topics = make([]float32, o.Topics)
			f.pairs = append(f.pairs, &document[n])
		}
	}
	return f
}

// iterate runs an M-step and an E-step, and records the bound.
func (f *fitting) iterate(ctx context.Context) error {
	m := f.model
	m.jumps = estimateJumps(f.moves)
	if err := m.table.estimate(ctx, f.Threads, f.count); err != nil {
		return err
	}
	bounds, moves := make([]float64, len(f.documents)), make([]jumps, len(f.documents))
	err := inParallel(ctx, f.Threads, len(f.documents), func(d int, w *workspace) {
		bounds[d] = m.infer(f.documents[d], w, &moves[d])
	})
	f.moves = jumps{}
	for d := range moves {
		floats.Add(f.moves[:], moves[d][:])
	}
	m.Bounds = append(m.Bounds, (sum(bounds)+m.table.logPrior+m.jumps.logPrior())/float64(len(f.pairs)))
	return err
}

// count adds a topic's expected counts.
func (f *fitting) count(topic int, counts []float64) {
	l := f.model.lexicon
	for _, p := range f.pairs {
		if weight := float64(p.topics[topic]); weight > 0 {
			p.countLinks(counts, weight)
			for i := range len(p.source) + 1 {
				counts[l.sourceOutcome(p, i)] += weight * sourceWeight
			}
		}
	}
}

// workspace is one thread's scratch space.
type workspace struct {
	trellis
	mixer
	scores []float64 // [pair of the document][topic]
}

// infer is the E-step of one document. It returns the document's part of the bound.
func (m *Model) infer(document []pair, w *workspace, moves *jumps) (bound float64) {
	topics := m.table.topics
	w.scores = zeroed(w.scores, len(document)*topics)
	for n := range document {
		p, scores := &document[n], w.scores[n*topics:][:topics]
		bound += m.alignByTopics(p, &w.trellis, moves)
		m.scoreLinks(p, scores)
		// Without the links' expected score under the old q(z), what is left of the likelihood depends on q(a) alone.
		for k, weight := range p.topics {
			bound -= float64(weight) * scores[k]
		}
		m.scoreSource(p, scores)
	}
	return bound + w.mix(document, w.scores)
}

// alignByTopics updates q(a). A cell emits by the geometric mean of the topics' lexicons under q(z).
func (m *Model) alignByTopics(p *pair, t *trellis, moves *jumps) float64 {
	t.emissions = zeroed(t.emissions, p.cells())
	for k, weight := range p.topics {
		if weight > 0 {
			for cell, outcome := range p.outcomes {
				t.emissions[cell] += float64(weight) * float64(m.table.of(outcome)[k])
			}
		}
	}
	for cell, log := range t.emissions {
		t.emissions[cell] = math.Exp(log)
	}
	m.lexicon.divideUnlisted(p, t.emissions)
	return t.align(p, &m.jumps, moves)
}

func (m *Model) scoreLinks(p *pair, scores []float64) {
	for cell, outcome := range p.outcomes {
		m.table.score(scores, outcome, float64(p.aligned[cell]))
	}
}

func (m *Model) scoreSource(p *pair, scores []float64) {
	for i := range len(p.source) + 1 {
		m.table.score(scores, m.lexicon.sourceOutcome(p, i), sourceWeight)
	}
}
