package step

import (
	"slices"

	"chorus/internal/corpus/store"
	"chorus/internal/nmt/assign"
	"chorus/internal/nmt/gate"
	"chorus/internal/nmt/mixture"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/messages"
)

// At each validation the gate learns from a quarter as many pairs as the
// components have, within these bounds. The last keeps a checkpoint's record small.
const (
	leastGateExamples = 512
	mostGateExamples  = 1 << 14
	mostGateShares    = 1 << 20
)

func (c *coordinator) gateExamples() int {
	s := c.job.Settings
	between := s.ValidateEvery * c.order.batches() * int64(s.Batch)
	return int(min(max(between/4, leastGateExamples), mostGateExamples, int64(mostGateShares/s.Components)))
}

// logPriors returns log p(z|x) for each pair. With no gate the components are equal.
func logPriors(g *gate.Gate, components int, pairs []*messages.Pair) [][]float64 {
	if g == nil {
		return slices.Repeat([][]float64{mixture.EqualPrior(components)}, len(pairs))
	}
	sources := make([][]int32, len(pairs))
	for i, pair := range pairs {
		sources[i] = pair.Source
	}
	return g.LogPriors(sources)
}

// teachGate returns the gate as it is after this validation's lesson: the topics
// of a fresh sample, or the recent assignments.
func (c *coordinator) teachGate() (*gate.Gate, error) {
	p, seed := c.progress, randomKey(c.job.Settings.Seed, keyGate, c.progress.Step)
	lesson := p.Recent
	if p.Topics != nil {
		lesson = c.job.TopicSample(c.gateExamples(), seed)
	}
	if lesson.IsZero() {
		return p.Gate, nil
	}
	examples, tag := make([]gate.Example, len(lesson.Pairs)), c.job.tagger()
	for i, index := range lesson.Pairs {
		pair, err := c.job.Data.Train.At(index)
		if err != nil {
			return nil, err
		}
		examples[i] = gate.Example{Source: tag(pair.Source), Shares: lesson.Of(i)}
	}
	if p.Gate == nil {
		p.Gate = gate.New(c.job.Model.Shape.SourceVocab, len(p.Updates), c.job.Settings.Seed)
	}
	return p.Gate.Learn(c.ctx, examples, seed)
}

// TopicSample returns the topics of up to so many random pairs.
func (j *Job) TopicSample(pairs int, seed uint64) run.Assignments {
	order := store.NewPermutation(j.Data.Pairs, seed)
	n := min(int64(pairs), j.Data.Pairs)
	sample := run.Assignments{Pairs: make([]int64, n), Shares: make([]float32, n*int64(j.Settings.Components))}
	for i := range sample.Pairs {
		sample.Pairs[i] = order.At(int64(i))
		sample.Of(i)[j.Split.Label(sample.Pairs[i])] = 1
	}
	return sample
}

func likeliest[T float32 | float64](values []T) int {
	return max(0, slices.Index(values, slices.Max(values)))
}

// testGate holds the gate to what it would have been taught of the development
// pairs, given their scores.
func (c *coordinator) testGate(v *validation, scores []float32) (accuracy, majority float64) {
	k := len(c.progress.Updates)
	var labels []int32
	switch {
	case v.gate == nil:
	case c.progress.Topics != nil:
		for i := range v.pairs {
			labels = append(labels, int32(c.job.Split.DevLabel(int64(i))))
		}
	case c.job.Settings.Strategy != settings.Dynamic:
	case c.order.Everyone:
		for i, pair := range v.pairs {
			labels = append(labels, int32(likeliest(mixture.Responsibilities(pair.LogPriors, scores[i*k:(i+1)*k]))))
		}
	case len(v.pairs) >= k:
		labels = assign.Exact(scores[:len(v.pairs)/k*k*k], k)
	}
	right, counts := 0, make([]int, k)
	for i, z := range labels {
		if counts[z]++; likeliest(v.pairs[i].LogPriors) == int(z) {
			right++
		}
	}
	total := float64(max(1, len(labels)))
	return float64(right) / total, float64(slices.Max(counts)) / total
}
