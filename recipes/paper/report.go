package main

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/nmt/metrics"
)

// A run has not converged if its last fifth still took this share off its lowest perplexity.
const stillImproving = 0.01

func newTable(title string, columns ...string) *harness.Table {
	return harness.NewTable("### "+title, columns...)
}

func joined(tables ...*harness.Table) string {
	texts := make([]string, len(tables))
	for i, t := range tables {
		texts[i] = t.String()
	}
	return strings.Join(texts, "\n")
}

func interval(r metrics.Resampled) string {
	e := r.Estimate()
	return fmt.Sprintf("%.1f (%.1f to %.1f)", e.Value, e.Low, e.High)
}

// gap is bold where its interval leaves out 0.
func gap(r, base metrics.Resampled) string {
	d := r.Minus(base)
	value := fmt.Sprintf("%+.1f", d.Value)
	if d.Significant() {
		value = "**" + value + "**"
	}
	return fmt.Sprintf("%s (%+.1f to %+.1f)", value, d.Low, d.High)
}

// versus compares two systems on a set, and is empty for a system and itself.
func (y system) versus(base system, set testSet) string {
	if y.name == base.name {
		return ""
	}
	return gap(y.bleu(set), base.bleu(set))
}

func minutes(seconds float64) string { return fmt.Sprintf("%.1f", seconds/60) }

// cost is the CPU time of the system's own run.
func (y system) cost() string { return minutes(y.seconds(y.name)) }

// label marks a system that had not converged.
func (y system) label(text string) string {
	steps, perplexities := y.history()
	early, all := math.Inf(1), math.Inf(1)
	for step, perplexity := range perplexities {
		if all = min(all, perplexity); step <= int64(len(steps))*4/5 {
			early = min(early, perplexity)
		}
	}
	if all < (1-stillImproving)*early {
		return strings.TrimSuffix(text, " †") + " †"
	}
	return text
}

// perplexity is that of the last validation.
func (y system) perplexity() string {
	steps, perplexities := y.history()
	return fmt.Sprintf("%.2f", perplexities[int64(len(steps))])
}

// bestStep is that of the model which the run chose.
func (y system) bestStep() int {
	var model struct{ Step int }
	must.Do(json.Unmarshal(y.read(filepath.Join(y.run(), "model", "manifest.json")), &model))
	return model.Step
}

// translating is the work of translating some sets.
func (y system) translating(sets ...testSet) func() {
	return func() {
		for _, set := range sets {
			y.translate(set, "")
		}
	}
}
