package search

import (
	"reflect"
	"testing"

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
