package train

import (
	"context"

	"chorus/internal/nmt/gate"
	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/internal/train/routing"
	"chorus/messages"
)

// At each validation the gate learns from a quarter as many pairs as the
// components have, within these bounds. The last keeps a checkpoint's record small.
const (
	leastGateExamples = 512
	mostGateExamples  = 1 << 14
	mostGateShares    = 1 << 20
)

func (j *Job) gateExamples() int {
	s := j.Settings
	between := s.ValidateEvery * j.order.Batches() * int64(s.Batch)
	return int(min(max(between/4, leastGateExamples), mostGateExamples, int64(mostGateShares/s.Components)))
}

// applyGate computes log p(z|x) for each pair, among its top components.
type applyGate struct {
	gate            *gate.Gate
	components, top int
	pairs           []*messages.Pair
	logPriors       *[][]float64
}

func (a applyGate) Do(context.Context, *sched.Lease) error {
	*a.logPriors = gate.TopLogPriors(a.gate, a.components, a.top, messages.Sources(a.pairs))
	return nil
}

// trainGate teaches the gate the recent assignments, or a fresh sample of a partition.
type trainGate struct {
	plan      *Plan
	progress  run.Progress
	partition routing.Partition // or nil
	examples  int
	trained   **gate.Gate
}

func (t trainGate) Do(ctx context.Context, _ *sched.Lease) (err error) {
	s, p := t.plan.Settings, t.progress
	lesson, seed := p.Recent, run.RandomKey(s.Seed, run.KeyGate, p.Step)
	if t.partition != nil {
		lesson = t.partition.Sample(t.examples, seed)
	}
	if *t.trained = p.Gate; lesson.IsZero() || p.Gate.Routes() {
		return nil
	}
	sources, err := t.plan.sources(lesson.Pairs)
	if err != nil {
		return err
	}
	examples := make([]gate.Example, len(sources))
	for i, source := range sources {
		examples[i] = gate.Example{Source: source, Shares: lesson.Of(i)}
	}
	if p.Gate == nil {
		p.Gate = gate.New(t.plan.Model.Shape.SourceVocab, len(p.Updates), s.Seed)
	}
	*t.trained, err = p.Gate.Learn(ctx, examples, seed)
	return err
}

// fitRouters makes the gate that divides the corpus for the rest of the run.
type fitRouters struct {
	plan    *Plan
	routers **gate.Gate
}

func (f fitRouters) Do(ctx context.Context, _ *sched.Lease) error {
	s, order := f.plan.Settings, f.plan.Order()
	pairs := min(gate.RouterSources(s.Components), max(int(order.EpochPairs()), s.Components))
	sources, err := f.plan.sources(order.RouterSample(pairs))
	if err == nil {
		*f.routers, err = gate.FitRouters(ctx, f.plan.Model.Shape.SourceVocab, s.Components, sources, run.RandomKey(s.Seed, run.KeyRouters))
	}
	return err
}

// sources reads those of some training pairs, as a gate is to see them.
func (p *Plan) sources(indexes []int64) ([][]int32, error) {
	sources, tag := make([][]int32, len(indexes)), p.tagger()
	for i, index := range indexes {
		pair, err := p.Data.Train.At(index)
		if err != nil {
			return nil, err
		}
		sources[i] = tag(pair.Source)
	}
	return sources, nil
}
