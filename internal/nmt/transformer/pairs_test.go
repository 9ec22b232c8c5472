package transformer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var regularised = Regularisation{Dropout: 0.25, Smoothing: 0.1}

func TestGradientWithDropoutMatchesFiniteDifferences(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, random *rand.Rand) {
		shape := randomShape(random)
		shape.Activation = Swish // differences across ReLU's corner are no derivative
		r := newRig(t, shape, 16, 5)
		weights, examples := r.randomWeights(random), randomExamples(random, shape, 3, 6)
		_, gradient := r.gradient(weights, examples, regularised)

		for _, p := range r.model.Parameters {
			// The direction is random, but leans to the gradient so that the slope is not near zero.
			own, direction := p.Of(gradient), make([]float64, p.Rows*p.Cols)
			var length, slope float64
			for i := range direction {
				direction[i] = random.NormFloat64()/2 + math.Copysign(1, float64(own[i]))
				length, slope = math.Hypot(length, direction[i]), slope+direction[i]*float64(own[i])
			}
			lossAt := func(distance float64) float64 {
				moved := slices.Clone(weights)
				for i := range direction {
					p.Of(moved)[i] += float32(distance * direction[i] / length)
				}
				loss, _ := r.gradient(moved, examples, regularised)
				return loss.Objective
			}
			const step = 5e-3
			slope /= length
			checkNear(t, "the slope along "+p.Name, slope, (lossAt(step)-lossAt(-step))/(2*step), 5e-4+2e-3*math.Abs(slope))
		}
	})
}

func TestDropoutOfAPairDoesNotDependOnItsBatch(t *testing.T) {
	forSeeds(t, propertySeeds, func(t *testing.T, random *rand.Rand) {
		shape := randomShape(random)
		r := newRig(t, shape, noBudget, wholeLogits)
		weights, batch := r.randomWeights(random), randomExamples(random, shape, 5, 10)
		place := random.IntN(len(batch))
		pair := batch[place]
		for i := range batch {
			batch[i].Weight = 0
		}
		batch[place] = pair

		alone, aloneGradient := r.gradient(weights, []Example{pair}, regularised)
		together, gradient := r.gradient(weights, batch, regularised)
		checkNear(t, "the loss in a batch", together.Objective, alone.Objective, 0)
		checkAllNear(t, "the gradient in a batch", gradient, aloneGradient, 1e-5*largest(aloneGradient))

		for _, bit := range []uint64{1, 1 << 32} {
			other := pair
			other.DropoutKey ^= bit
			if loss, _ := r.gradient(weights, []Example{other}, regularised); loss == alone {
				t.Errorf("bit %#x of the key leaves the dropout as it was", bit)
			}
		}
	})
}

func TestEachEmbeddingAndSublayerHasItsOwnDropout(t *testing.T) {
	forSeeds(t, 4, func(t *testing.T, random *rand.Rand) {
		shape := randomShape(random)
		r := newRig(t, shape, noBudget, wholeLogits)
		r.gradient(r.randomWeights(random), []Example{{}}, regularised)
		sites := map[uint32]bool{}
		for _, dropout := range r.device.dropouts {
			checkNear(t, "the rate", float64(dropout.Rate), float64(regularised.Dropout), 0)
			sites[dropout.Site] = true
		}
		if want := 2 + 2*shape.EncoderLayers + 3*shape.DecoderLayers; len(sites) != want {
			t.Errorf("there are %d different dropouts, want %d", len(sites), want)
		}
	})
}

func TestNeighbouringDropoutKeysShareNoMask(t *testing.T) {
	var host hostTokens
	for key := range uint64(20) {
		host.addSource(make([]int32, 20), key)
		host.addSource(make([]int32, 20), (key+1)<<32)
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(host.dropoutKeys)))); distinct != len(host.ids) {
		t.Errorf("%d tokens have only %d masks", len(host.ids), distinct)
	}
}

func TestMicroBatchesAndLogitTilesOnlyChangeRounding(t *testing.T) {
	forSeeds(t, propertySeeds, func(t *testing.T, random *rand.Rand) {
		shape := randomShape(random)
		whole := newRig(t, shape, noBudget, wholeLogits)
		weights, examples := whole.randomWeights(random), randomExamples(random, shape, 8, 12)
		wantLoss, wantGradient := whole.gradient(weights, examples, regularised)
		wantScores := slices.Concat(whole.score(weights, examples)...)

		for _, cut := range [][2]int{{1, wholeLogits}, {noBudget, 1}, {between(random, 10, 40), between(random, 2, 9)}} {
			r := newRig(t, shape, cut[0], cut[1])
			with := fmt.Sprintf("with %d tokens and %d rows of logits, ", cut[0], cut[1])
			loss, gradient := r.gradient(weights, examples, regularised)
			// On the CPU a row's forward pass does not depend on other rows at all.
			checkNear(t, with+"the loss", loss.Objective, wantLoss.Objective, 0)
			checkAllNear(t, with+"the score", slices.Concat(r.score(weights, examples)...), wantScores, 0)
			checkAllNear(t, with+"the gradient", gradient, wantGradient, 1e-5*largest(wantGradient))
		}
	})
}

func TestMicroBatchesAreFewestAndWithinTheBudget(t *testing.T) {
	forSeeds(t, 50, func(t *testing.T, random *rand.Rand) {
		budget, rest := between(random, 1, 40), randomExamples(random, randomShape(random), 30, 12)
		even, full := microBatches(rest, budget), fill(rest, budget)
		var evenPairs []Example
		for _, cut := range even {
			if evenPairs = append(evenPairs, cut.examples...); len(cut.examples) > 1 && max(cut.sourceRows, cut.targetRows) > budget {
				t.Errorf("%d and %d tokens exceed a budget of %d", cut.sourceRows, cut.targetRows, budget)
			}
		}
		if len(even) != len(full) || len(evenPairs) != len(rest) {
			t.Errorf("%d even batches hold %d pairs, and %d full ones %d", len(even), len(evenPairs), len(full), len(rest))
		}
		for _, cut := range full {
			var source, target hostTokens
			cut.packTargets(&target, false)
			pairs, sources, targets := len(target.cross.table)/4, len(cut.packSources(&source).ids), len(target.ids)
			if pairs > 1 && max(sources, targets) > budget {
				t.Errorf("%d and %d tokens exceed a budget of %d", sources, targets, budget)
			}
			if rest = rest[pairs:]; len(rest) > 0 && max(sources+len(rest[0].Source)+1, targets+len(rest[0].Target)+1) <= budget {
				t.Errorf("%d and %d tokens leave room for the next pair in a budget of %d", sources, targets, budget)
			}
		}
		if len(rest) > 0 {
			t.Errorf("%d pairs were left out", len(rest))
		}
	})
}

var leastShape = Shape{1, 1, 2, 1, 1, PostNorm, ReLU, 3, 3, false, false}

func TestNoExamplesGiveAZeroGradient(t *testing.T) {
	r := newRig(t, leastShape, noBudget, wholeLogits)
	if loss, gradient := r.gradient(r.model.Initial(1, 0), nil, regularised); loss != (Loss{}) || largest(gradient) != 0 {
		t.Errorf("the loss is %v and the gradient reaches %g", loss, largest(gradient))
	}
}

func TestTooLongASentenceIsRefused(t *testing.T) {
	r := newRig(t, leastShape, noBudget, wholeLogits)
	weights, long := r.upload(r.model.Initial(1, 0)), slices.Repeat([]int32{1}, MaxTokens)
	for _, example := range []Example{{Source: long}, {Target: long}} {
		if _, err := r.runner.Score(t.Context(), weights, []Example{example}); err == nil || !strings.Contains(err.Error(), "limit is 4095") {
			t.Errorf("%d and %d tokens give %v", len(example.Source), len(example.Target), err)
		}
	}
	_, err := r.runner.Score(t.Context(), weights, []Example{{Target: long[1:]}})
	must(t, err)
}

func TestCancellingStopsTheWork(t *testing.T) {
	r := newRig(t, leastShape, noBudget, wholeLogits)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.runner.Score(ctx, r.upload(r.model.Initial(1, 0)), []Example{{}}); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestMicroBatchesAreEven(t *testing.T) {
	examples := slices.Repeat([]Example{{Source: make([]int32, 9), Target: make([]int32, 4)}}, 21)
	var rows []int
	for _, batch := range microBatches(examples, 100) {
		rows = append(rows, batch.sourceRows)
	}
	if want := []int{70, 70, 70}; !slices.Equal(rows, want) {
		t.Errorf("got %v, want %v", rows, want)
	}
}

func TestRightToLeftIsTheSameModelOnReversedTargets(t *testing.T) {
	forSeeds(t, 3, func(t *testing.T, random *rand.Rand) {
		shape := randomShape(random)
		plain, examples := newRig(t, shape, noBudget, wholeLogits), randomExamples(random, shape, 5, 8)
		shape.RightToLeft = true
		weights := plain.randomWeights(random)
		_, got := newRig(t, shape, noBudget, wholeLogits).gradient(weights, examples, regularised)
		for _, example := range examples {
			slices.Reverse(example.Target)
		}
		_, want := plain.gradient(weights, examples, regularised)
		checkAllNear(t, "the gradient", got, want, 0)
	})
}
