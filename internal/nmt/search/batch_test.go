package search

import (
	"reflect"
	"slices"
	"testing"

	"chorus/gpu"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

func TestWaitingSourcesJoinABatchAndComeOutAsAlone(t *testing.T) {
	f := newFixture(t, 2, transformer.PostNorm, mixture.Posterior, 30, 3)
	_, lm := f.languageModel(1)
	const size = 8
	tokens := randomSources(5 * size)
	tokens[0] = []int32{2, 3, 4, 5, 6, 7, 8, 9, 10, 11} // the longest goes first
	sources := limit(tokens)
	for _, lm := range []*LanguageModel{nil, lm} {
		options := Options{Beam: transformer.BatchHypotheses / size, NBest: 2, LengthPenalty: 1, Mix: f.mix, LM: lm, LMWeight: 0.3}
		d, outcomes := &decoder{Options: options, runner: f.runner}, make([]outcome, len(sources))
		members := must(groupByComponents(f.weights, len(sources), nil))[0].members
		done := must(d.runBatch(t.Context(), f.weights, sources, members, outcomes))
		if done <= 2*size {
			t.Errorf("a batch of %d took in only %d more", size, done-size)
		}
		for i, got := range outcomes[:done] {
			if alone := must(Translate(t.Context(), f.runner, f.weights, tokens[i:i+1], nil, options))[0]; !reflect.DeepEqual(got.finished, alone) {
				t.Errorf("source %d: batched %v, alone %v", i, got.finished, alone)
			}
		}
	}
}

// A sharedCard would like large batches, and has little memory free.
type sharedCard struct {
	gpu.Device
	free, refusals int
}

func (c *sharedCard) Info() gpu.Info {
	info := c.Device.Info()
	info.Hypotheses, info.DecodingBytes = 1<<20, 4<<30
	return info
}

func (c *sharedCard) Alloc(bytes int) (gpu.Buffer, error) {
	if bytes > c.free {
		c.refusals++
		return nil, gpu.ErrOutOfMemory
	}
	return c.Device.Alloc(bytes)
}

func TestABatchShrinksToTheMemoryThatIsFree(t *testing.T) {
	f := newFixture(t, 1, transformer.PostNorm, mixture.Posterior, 30, 50)
	sources := slices.Repeat([]transformer.Source{{Tokens: []int32{2}, MaxSteps: transformer.MaxTokens}}, 400)
	for free, fits := range map[int]bool{300 << 20: true, 100 << 20: false} {
		card := &sharedCard{Device: f.device, free: free}
		runner := transformer.NewRunner(f.runner.Model(), card, gpu.Float32, 64)
		results, err := TranslateWithin(t.Context(), runner, f.weights, sources, nil, plain(1, 1, 1, f.mix))
		runner.Close()
		if card.refusals == 0 || (err == nil) != fits || (fits && len(results[len(sources)-1]) != 1) {
			t.Errorf("with %d bytes free there were %d refusals, and %v", free, card.refusals, err)
		}
	}
}

func TestEachAtOnceDoesAllAndPassesOnAPanic(t *testing.T) {
	done := make([]int, 1000)
	defer func() {
		if recover() == nil || slices.Min(done) != 1 || slices.Max(done) != 1 {
			t.Errorf("there was no panic, or not each was done once: %v", done)
		}
	}()
	EachAtOnce(len(done), func(i int) {
		if done[i]++; i == len(done)-1 {
			panic("the last")
		}
	})
}
