package transformer

import (
	"math/rand/v2"
	"slices"
	"testing"

	"chorus/gpu"
	"chorus/gpu/cpu"
)

func TestFreezingChangesNoScore(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, random *rand.Rand) {
		// Of the layers, some have whole panels and some do not.
		shape := randomShape(random)
		shape.Width, shape.Heads, shape.Inner = 64, 2, 64+random.IntN(2)
		r := newRig(t, shape, noBudget, wholeLogits)
		values, examples := r.randomWeights(random), randomExamples(random, shape, 4, 6)

		device := cpu.New(2)
		defer func() { must(t, device.Close()) }()
		weights, err := gpu.NewVector(device, len(values))
		must(t, err)
		device.Copy(weights, gpu.Floats(values))
		runner := NewRunner(r.model, device, gpu.Float32, noBudget)
		must(t, runner.Freeze(weights))
		must(t, runner.Freeze(weights)) // changes nothing more
		scores, err := runner.Score(t.Context(), weights, examples)
		must(t, err)
		checkAllNear(t, "the score", slices.Concat(scores...), slices.Concat(r.score(values, examples)...), 0)

		frozen := make([]float32, len(values))
		if device.Copy(gpu.Floats(frozen), weights); slices.Equal(frozen, values) {
			t.Error("nothing was packed")
		}
	})
}

func TestNarrowWeightsGiveNearlyTheSameScores(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shape := randomShape(random)
	shape.Width, shape.Heads, shape.Inner = 64, 2, 128
	r := newRig(t, shape, noBudget, wholeLogits)
	values, examples := r.model.Initial(1, 0), randomExamples(random, shape, 4, 6)
	want := slices.Concat(r.score(values, examples)...)

	device := cpu.New(2)
	defer func() { must(t, device.Close()) }()
	for _, kind := range []gpu.Kind{gpu.BFloat16, gpu.Int8} {
		if !device.Packs(kind) {
			t.Skip("the processor lacks the instructions")
		}
		weights, err := gpu.NewVector(device, len(values))
		must(t, err)
		device.Copy(weights, gpu.Floats(values))
		runner := NewRunner(r.model, device, kind, noBudget)
		must(t, runner.Freeze(weights))
		scores, err := runner.Score(t.Context(), weights, examples)
		must(t, err)
		got := slices.Concat(scores...)
		if slices.Equal(got, want) || !slices.EqualFunc(got, want, func(a, b float32) bool { return max(a-b, b-a) < 0.15 }) {
			t.Errorf("kind %d gives %v, and Float32 %v", kind, got, want)
		}
	}
}
