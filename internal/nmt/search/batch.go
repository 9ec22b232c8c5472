package search

import (
	"context"
	"errors"
	"slices"

	"chorus/gpu"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

// A batch is the sources that are decoded together. Waiting ones take the places of those
// that finish, for as long as the device's cache has room.
type batch struct {
	*decoder
	decoding, lm *transformer.Decoding // lm is nil without a language model
	sources      []transformer.Source
	members      []member
	size, begun  int // sources at the start, and in all

	going      []*beam
	rows       []transformer.Hypothesis
	logWeights []float32
}

// runBatch fills in the outcomes of the first sources, and returns how many those were.
func (d *decoder) runBatch(ctx context.Context, weights []gpu.Tensor, sources []transformer.Source, members []member, outcomes []outcome) (done int, _ error) {
	b := &batch{decoder: d, sources: sources, members: members}
	err := b.start(weights)
	for errors.Is(err, gpu.ErrOutOfMemory) && d.runner.DecodeLess(len(weights)) {
		err = b.start(weights)
	}
	if err != nil {
		return 0, err
	}
	for step := 0; len(b.going) > 0; step++ {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		var sampler *transformer.Sampler
		if d.sampling != nil {
			sampler = d.sampling.sampler(step, b.rows, members)
		}
		picks, err := b.decoding.Step(b.rows, b.logWeights, sampler)
		if err != nil {
			return 0, err
		}
		if !allFinite(picks.Scores) || !allFinite(picks.Fused) {
			return 0, ErrNotFinite
		}
		EachAtOnce(len(b.going), func(i int) { b.going[i].advance(&picks) })

		advanced := b.going
		b.going, b.rows, b.logWeights = b.going[:0], b.rows[:0], b.logWeights[:0]
		for _, beam := range advanced {
			if len(beam.live) > 0 {
				b.list(beam)
			} else {
				outcomes[members[beam.place].index] = beam.outcome
			}
		}
		if d.sampling == nil { // a sampler is for sources at one step
			b.refill()
		}
	}
	return b.begun, nil
}

// emptied returns the sources as a language model reads them.
func emptied(sources []transformer.Source) []transformer.Source {
	empty := make([]transformer.Source, len(sources))
	for i, source := range sources {
		empty[i].MaxSteps = source.MaxSteps
	}
	return empty
}

func (b *batch) start(weights []gpu.Tensor) (err error) {
	b.size = b.runner.BatchSize(len(weights), b.sources, b.Beam)
	if b.LM != nil {
		b.size = b.LM.Runner.BatchSize(1, emptied(b.sources[:b.size]), b.Beam)
	}
	if b.decoding, err = b.runner.Decode(weights, b.sources[:b.size], b.Beam); err != nil {
		return err
	}
	if b.LM != nil {
		if b.lm, err = b.LM.Runner.Decode([]gpu.Tensor{b.LM.Weights}, emptied(b.sources[:b.size]), b.Beam); err != nil {
			return err
		}
		b.decoding.Fuse(b.lm, float32(b.LMWeight))
	}
	b.begin(b.size)
	return nil
}

// refill waits until enough sources fit to be worth a pass of the encoder.
func (b *batch) refill() {
	waiting := b.sources[b.begun:]
	enough := min(len(waiting), (b.size+7)/8)
	if enough == 0 || len(b.going)+enough > b.size {
		return
	}
	n := b.decoding.Room(b.rows, waiting)
	if b.lm != nil {
		n = b.lm.Room(b.rows, emptied(waiting[:n]))
	}
	if n < enough {
		return
	}
	if b.decoding.Add(waiting[:n]); b.lm != nil {
		b.lm.Add(emptied(waiting[:n]))
	}
	b.begin(n)
}

// begin gives beams to the next sources, which have been encoded.
func (b *batch) begin(sources int) {
	for range sources {
		start := hypothesis{prefix: mixture.Start(b.Mix, b.members[b.begun].logPrior)}
		b.list(&beam{decoder: b.decoder, place: b.begun, longest: b.sources[b.begun].MaxSteps - 1, open: b.Beam, live: []hypothesis{start}})
		b.begun++
	}
}

// list puts a beam's hypotheses into the next step.
func (b *batch) list(beam *beam) {
	beam.firstRow, b.going = len(b.rows), append(b.going, beam)
	for _, h := range beam.live {
		b.rows = append(b.rows, transformer.Hypothesis{Source: beam.place, Parent: h.parentRow, Token: h.last.token})
		for _, logWeight := range h.prefix.LogWeights {
			b.logWeights = append(b.logWeights, float32(logWeight))
		}
	}
}

func allFinite(scores []float32) bool {
	return !slices.ContainsFunc(scores, func(score float32) bool { return !finite(float64(score)) })
}
