package speed

import (
	"math"
	"testing"
	"time"

	"chorus/bench/must"
	"chorus/internal/monitor/tensorboard"
	"chorus/internal/run"
)

func TestThePeerFindsItsBestFromAnyGuess(t *testing.T) {
	for _, want := range subBatchChoices {
		for _, first := range subBatchChoices {
			tried := map[int]bool{}
			got, _ := descend(subBatchChoices, first, func(count int) float64 {
				if tried[count] {
					t.Errorf("%d is tried twice", count)
				}
				tried[count] = true
				return math.Abs(float64(count - want))
			})
			if got != want {
				t.Errorf("from %d it finds %d and not %d", first, got, want)
			}
		}
	}
}

func TestOnlyABalancedAssignmentHasASum(t *testing.T) {
	scores := []float32{1, 2, 4, 8}
	if sum, err := balancedSum(scores, 2, []int32{1, 0}); sum != 6 || err != nil {
		t.Errorf("got %g, %v", sum, err)
	}
	if _, err := balancedSum(scores, 2, []int32{1, 1}); err == nil {
		t.Error("one component may have all the pairs")
	}
}

func TestWallTimeCountsWhatLiesBetweenSteps(t *testing.T) {
	const gap = 5 * time.Millisecond
	dir := t.TempDir()
	curves, err := tensorboard.Open(dir, 1)
	if err != nil {
		t.Fatal(err)
	}
	curves.Stepped(run.TrainingRecord{Step: 1})
	time.Sleep(gap)
	curves.Stepped(run.TrainingRecord{Step: 200})
	curves.Close()
	if seconds := wallSeconds(dir, 1, 200); seconds < gap.Seconds()/2 {
		t.Errorf("got %g s", seconds)
	}
	if must.Catch(func() { wallSeconds(dir, 1, 201) }) == nil {
		t.Error("a step that was not taken is dated")
	}
}
