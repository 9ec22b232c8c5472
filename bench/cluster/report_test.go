package cluster

import (
	"math"
	"strings"
	"testing"

	"chorus/bench/harness"
	"chorus/internal/run"
)

func TestAMissFails(t *testing.T) {
	for share, passes := range map[float64]bool{0.9: true, 0.89999: false, math.NaN(): false} {
		b := bench{report: harness.NewReport("Measured")}
		b.atLeast("scaling", harness.Percent(share), share, scalingTarget)
		if text := b.report.String(); (b.report.Missed == nil) != passes || strings.Contains(text, "| 90.0% | at least 90.0% | pass |") != passes {
			t.Errorf("%v gives %v and\n%s", share, b.report.Missed, text)
		}
	}
}

func TestImbalanceSlowsOnlyTheMStep(t *testing.T) {
	// Two nodes need 2 s for the E-step, and 3 s for three quarters of the M-step.
	steps := []run.TrainingRecord{{
		Seconds: 8, Phases: run.Phases{EStep: 4, MStep: 4},
		TargetTokens: 400, Components: []run.ComponentRecord{{TargetTokens: 100}, {TargetTokens: 300}},
	}}
	if got := allowedByImbalance(steps); got != 4.0/5 {
		t.Errorf("got %v", got)
	}
}
