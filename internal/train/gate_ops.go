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

// applyGate computes log p(z|x) for each pair.
type applyGate struct {
	gate       *gate.Gate
	components int
	pairs      []*messages.Pair
	logPriors  *[][]float64
}

func (a applyGate) Do(context.Context, *sched.Lease) error {
	sources := make([][]int32, len(a.pairs))
	for i, pair := range a.pairs {
		sources[i] = pair.Source
	}
	*a.logPriors = gate.LogPriorsOrEqual(a.gate, a.components, sources)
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
	if *t.trained = p.Gate; lesson.IsZero() {
		return nil
	}
	examples, tag := make([]gate.Example, len(lesson.Pairs)), t.plan.tagger()
	for i, index := range lesson.Pairs {
		pair, err := t.plan.Data.Train.At(index)
		if err != nil {
			return err
		}
		examples[i] = gate.Example{Source: tag(pair.Source), Shares: lesson.Of(i)}
	}
	if p.Gate == nil {
		p.Gate = gate.New(t.plan.Model.Shape.SourceVocab, len(p.Updates), s.Seed)
	}
	*t.trained, err = p.Gate.Learn(ctx, examples, seed)
	return err
}
