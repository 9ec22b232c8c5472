package topics

import (
	"cmp"
	"context"
	"slices"

	"chorus/internal/corpus/store"
)

const batchPairs = 1 << 16 // labelled between two calls of emit, give or take a document

// Labeller returns a function that streams once over a list of pairs, which must have the model's vocabularies, and
// emits each pair's likeliest topic in order. Of the options it uses Threads and Progress.
func (m *Model) Labeller(o Options) func(ctx context.Context, pairs *store.Pairs, emit func(labels []uint8) error) error {
	return func(ctx context.Context, pairs *store.Pairs, emit func(labels []uint8) error) error {
		return m.label(ctx, pairs, o, emit)
	}
}

func (m *Model) label(ctx context.Context, pairs corpus, o Options, emit func(labels []uint8) error) error {
	for first, end := int64(0), int64(0); first < pairs.Len(); first = end {
		o.report("topics: labelled %d of %d pairs", first, pairs.Len())
		edges := []int64{first}
		for end < min(first+batchPairs, pairs.Len()) {
			end = pieceEnd(pairs, end)
			edges = append(edges, end)
		}
		labels, failures := make([]uint8, end-first), make([]error, len(edges)-1)
		err := inParallel(ctx, o.Threads, len(failures), func(d int, w *labelSpace) {
			var document []pair
			if document, failures[d] = readDocument(pairs, edges[d], edges[d+1]); failures[d] == nil {
				m.labelDocument(document, w, labels[edges[d]-first:])
			}
		})
		if err := cmp.Or(err, cmp.Or(failures...)); err != nil {
			return err
		}
		if err := emit(labels); err != nil {
			return err
		}
	}
	return nil
}

// A labelSpace is scratch memory, whose cells are reused for each pair.
type labelSpace struct {
	workspace
	current pair
	weights []float32
}

// scoreForLabel scores a located pair in each topic. It aligns by the shared lexicon, which leans toward none.
func (m *Model) scoreForLabel(p *pair, t *trellis, scores []float64) {
	copy(scores, m.favour)
	m.lexicon.alignShared(p, t, &m.jumps, &jumps{})
	m.scoreLinks(p, scores)
	m.scoreSource(p, scores)
}

func (m *Model) labelDocument(document []pair, w *labelSpace, labels []uint8) {
	topics := m.table.topics
	w.scores, w.weights = zeroed(w.scores, len(document)*topics), zeroed(w.weights, len(document)*topics)
	for n := range document {
		p, scores := &w.current, w.scores[n*topics:][:topics]
		p.source, p.target = document[n].source, document[n].target
		m.lexicon.locate(p)
		m.scoreForLabel(p, &w.trellis, scores)
		document[n].topics = w.weights[n*topics:][:topics]
	}
	w.mix(document, w.scores)
	for n := range document {
		labels[n] = uint8(likeliest(document[n].topics))
	}
}

const (
	leastShare  = 0.25 // of an even share; a topic with fewer pairs is tiny
	floorPasses = 8
)

// favourTinyTopics gives each tiny topic the least bonus with which it wins leastShare of the sample. Where the corpus has
// fewer subjects than topics, EM lets the spare ones dwindle, and their components would have little to learn from.
func (f *fitting) favourTinyTopics(ctx context.Context) error {
	m := f.model
	scores := make([]float64, len(f.pairs)*f.Topics)
	row := func(n int) []float64 { return scores[n*f.Topics:][:f.Topics] }
	m.favour = make([]float64, f.Topics)
	err := inParallel(ctx, f.Threads, len(f.pairs), func(n int, t *trellis) { m.scoreForLabel(f.pairs[n], t, row(n)) })
	if err != nil {
		return err
	}
	best, behind := make([]float64, len(f.pairs)), make([]float64, len(f.pairs))
	for n := range best {
		best[n] = slices.Max(row(n))
	}
	least := int(leastShare * float64(len(f.pairs)) / float64(f.Topics))
	for range floorPasses { // one topic's gain may make another tiny
		for topic := range m.favour {
			won := 0
			for n := range behind {
				if behind[n] = best[n] - (row(n)[topic] + m.favour[topic]); behind[n] <= 0 {
					won++
				}
			}
			if won >= least {
				continue
			}
			slices.Sort(behind)
			m.favour[topic] += (behind[least-1] + behind[least]) / 2
			for n := range best {
				best[n] = max(best[n], row(n)[topic]+m.favour[topic])
			}
		}
	}
	return ctx.Err()
}
