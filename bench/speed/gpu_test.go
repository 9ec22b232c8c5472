package speed

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chorus/bench/harness"
	"chorus/gpu/cuda/trace"
	"chorus/internal/run"
)

func TestTheGPUTargets(t *testing.T) {
	g := gpuBench{findings: harness.NewReport("Measured")}
	g.times("fast", 1600, 1000, 1.6)
	g.times("slow", 1599, 1000, 1.6)
	g.times("unmeasured", 0, 0, 1.6)
	g.percent("busy", 0.5501, 0.55, floor)
	g.percent("lazy", 0.5499, 0.55, floor)
	g.percent("ready", 0.0299, 0.03, ceiling)
	g.percent("idle", 0.0301, 0.03, ceiling)
	g.percent("noted", 0.9, 0, ceiling)
	table, missed := g.findings.String(), regexp.MustCompile(`(?m)^\w+`).FindAllString(fmt.Sprint(g.findings.Missed), -1)
	if !slices.Equal(missed, []string{"slow", "unmeasured", "lazy", "idle"}) {
		t.Errorf("%v were missed", missed)
	}
	for _, row := range []string{"| slow | 1.59× | 1.6× |", "| lazy | 54.9% | 55% |", "| idle | 3.1% | 3% |"} {
		if !strings.Contains(table, row) {
			t.Errorf("%q is not in:\n%s", row, table)
		}
	}
}

func TestAProfileGivesTheMeanStepAfterTheWarmUp(t *testing.T) {
	const ms = 1000000
	var queued []trace.Work
	var runs []trace.Span
	for step := range int64(3) {
		queued = append(queued, trace.Work{Name: trace.Products, FLOPs: 400e9}, trace.Work{Name: trace.Products, FLOPs: 400e9},
			trace.Work{Name: "adam", Bytes: 3e9}, trace.Work{Name: "adam", Bytes: 3e9}, trace.Work{Name: "embed"})
		for i, name := range []string{"gemm", "gemm", "reduce", "adam", "adam", "embed"} { // the second product is split
			start := (10*step + int64(i)) * ms
			runs = append(runs, trace.Span{Work: trace.Work{Name: name}, Start: start, End: start + ms})
		}
	}
	runs = slices.Insert(runs, 7, trace.Span{Work: trace.Work{Name: trace.Beside}, Start: 10 * ms, End: 12 * ms})
	spans, err := trace.Match(queued, runs)
	if err != nil {
		t.Fatal(err)
	}
	p := newKernelTimes(afterSteps(spans, 1), 2)
	if table := p.table(h100); math.Abs(p.busy()-0.006) > 1e-9 || !strings.Contains(table, "| cuBLAS | 3 | 3.00 | 1.00 |\n| adam | 2 | 2.00 | 2.00 |") {
		t.Errorf("busy for %g s:\n%s", p.busy(), table)
	}
	if _, err := trace.Match(queued, runs[:len(runs)-1]); err == nil {
		t.Error("a trace that lacks a kernel is taken")
	}
}

func TestOnlyStepsAfterTheWarmUpAreTimed(t *testing.T) {
	records := []run.TrainingRecord{{Step: 1, Loss: 9, Seconds: 50}, {Step: 2, Loss: 8, Seconds: 2}, {Step: 3, Loss: 7, Seconds: 3}, {Step: 4, Loss: 6, Seconds: 9}}
	if seconds, err := steadySeconds(records, 1, 3); seconds != 5 || err != nil {
		t.Errorf("got %g s, %v", seconds, err)
	}
	if _, err := steadySeconds(records, 1, 5); err == nil {
		t.Error("a run that ended early is timed")
	}
	records[2].Loss = run.Measure(math.NaN())
	if _, err := steadySeconds(records, 1, 3); err == nil {
		t.Error("a run that diverged is timed")
	}
}
