package translator

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"chorus/internal/nmt/gate"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

// topics[z] is a sentence for which gatedModel's gate prefers component z.
var topics = []string{"你好你好你好。", "我们走吧！", "再见再见再见。"}

func gatedModel(t *testing.T) Mixture {
	model := randomModel(t, len(topics), unruly)
	var examples []gate.Example
	for z, sentence := range topics {
		shares := []float32{0.1, 0.1, 0.1}
		shares[z] = 0.8
		examples = append(examples, gate.Example{Source: model.Vocabularies.Source.Encode(sentence), Shares: shares})
	}
	model.Gate = must(gate.New(model.Vocabularies.Source.Size(), len(topics), 1).Learn(t.Context(), slices.Repeat(examples, 100), 1))
	return model
}

func near(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) < 1e-9 })
}

func TestTheGateWeighsTheComponents(t *testing.T) {
	model := gatedModel(t)
	whole := load(t, model, AllComponents)

	t.Run("weights", func(t *testing.T) {
		weights := whole.Weights(append(slices.Clone(topics), strings.Join(topics, "")))
		mean := make([]float64, len(topics))
		for z, sentence := range topics {
			pair := []transformer.Example{must(whole.Encode(sentence, "the cat"))}
			if weights[z][z] < 0.5 || !near(weights[z], whole.PairWeights(pair)[0]) {
				t.Errorf("%s has the weights %v, and %v in a pair", sentence, weights[z], whole.PairWeights(pair))
			}
			want := 0.0
			for c, weight := range weights[z] {
				want += weight * math.Exp(must(whole.Only(c).LogProbs(t.Context(), pair, mixture.Posterior))[0])
				mean[c] += weight / float64(len(topics))
			}
			if got := must(whole.LogProbs(t.Context(), pair, mixture.Posterior)); !near(got, []float64{math.Log(want)}) {
				t.Errorf("%s scores %v, but the weighted components give %v", sentence, got, math.Log(want))
			}
		}
		if got := weights[len(topics)]; !near(got, mean) {
			t.Errorf("a split line has the weights %v, and its pieces %v", got, mean)
		}
	})

	t.Run("the top one is that component alone", func(t *testing.T) {
		top, search := must(whole.Top(1)), options(3, mixture.Posterior)
		for z, got := range must(top.Translate(t.Context(), topics, search)) {
			if want := must(load(t, model, z).Translate(t.Context(), topics[z:z+1], search))[0]; !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %v, want %v", topics[z], got, want)
			}
			if weights := top.Weights(topics)[z]; weights[z] != 1 {
				t.Errorf("%s has the weights %v", topics[z], weights)
			}
		}
		if top.BatchLines() != 3*whole.BatchLines() {
			t.Errorf("the top one takes %d lines at once, and the mixture %d", top.BatchLines(), whole.BatchLines())
		}
	})

	t.Run("batches, single lines and the scorer agree", func(t *testing.T) {
		lines := append([]string{"", "unknown", strings.Join(topics, "")}, topics...)
		for n := 1; n <= len(topics); n++ {
			for _, mix := range []mixture.Mix{mixture.Posterior, mixture.Fixed} {
				top, search := must(whole.Top(n)), options(3, mix)
				search.WholeLogProb = true
				for i, list := range must(top.Translate(t.Context(), lines, search)) {
					if alone := must(top.Translate(t.Context(), lines[i:i+1], search))[0]; !reflect.DeepEqual(alone, list) {
						t.Errorf("top %d, %s: alone %v, but in a batch %v", n, mix, alone, list)
					}
					for _, got := range list {
						want := must(top.LogProbs(t.Context(), []transformer.Example{must(top.Encode(lines[i], got.Text))}, mix))[0]
						if !(math.Abs(got.LogProb-want) < 1e-4) {
							t.Errorf("top %d, %s: %+v has log-probability %v", n, mix, got, want)
						}
					}
				}
			}
		}
	})
}

func TestWithoutAGate(t *testing.T) {
	translator := load(t, randomModel(t, 2, nil), AllComponents)
	if got := must(translator.Top(2)).Weights([]string{"你好"})[0]; !near(got, []float64{0.5, 0.5}) {
		t.Errorf("the weights are %v", got)
	}
	for n, want := range map[int]string{0: "from 1 to 2", 1: "--component", 3: "from 1 to 2"} {
		if _, err := translator.Top(n); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the top %d gave %v, want %q", n, err, want)
		}
	}
}
