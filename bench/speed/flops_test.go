package speed

import (
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/nmt/transformer"
)

var (
	shape   = transformer.Shape{EncoderLayers: 1, DecoderLayers: 2, Width: 10, Inner: 20, TargetVocab: 50}
	onePair = [][]store.Pair{{{Source: make([]int32, 2), Target: make([]int32, 1)}}}
)

func TestTrainingFLOPsOfOnePair(t *testing.T) {
	const (
		encoder = 3*(400+400) + 9*20                 // 3 rows; 9 scores
		decoder = 2*(400+200+400) + 3*200 + (3+6)*20 // 2 rows; the source's keys and values; 3 causal and 6 cross scores
		logits  = 2 * 500
	)
	if got, want := trainingFLOPs(shape, onePair, 0), 6.0*(encoder+2*decoder+logits); got != want {
		t.Errorf("got %g, want %g", got, want)
	}
}

func TestAnEStepAddsAForwardPassForEachComponent(t *testing.T) {
	if got, want := trainingFLOPs(shape, onePair, 4), trainingFLOPs(shape, onePair, 0)*7/3; got != want {
		t.Errorf("got %g, want %g", got, want)
	}
}

func TestABeamRepeatsAllButTheEncoderAndTheFirstStep(t *testing.T) {
	greedy := forwardFLOPs(shape, onePair, 1)
	const secondStep = 2 * (2*(400+200+400+(2+3)*20) + 500)
	if got, want := forwardFLOPs(shape, onePair, 4), greedy+3*secondStep; got != want {
		t.Errorf("got %g, want %g", got, want)
	}
}

func TestWeightBytesOfOneSentence(t *testing.T) {
	const once, eachStep = 800 + 2*200, 2*1000 + 500
	if got, want := weightBytes(shape, onePair[0]), 4.0*(once+2*eachStep); got != want {
		t.Errorf("got %g, want %g", got, want)
	}
}
