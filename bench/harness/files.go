package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"chorus/bench/must"
	"chorus/internal/corpus/read"
	"chorus/internal/run"
)

// The languages of all text that is measured.
const (
	From = "zh"
	To   = "en"
)

// ReadPairs reads files of pairs.
func ReadPairs(ctx context.Context, files ...string) ([]read.Pair, error) {
	pairs, _, err := read.Pairs(ctx, read.Input{Files: files, From: From, To: To})
	return pairs, err
}

// metrics returns the whole lines of a run's metrics.jsonl, which is missing before the first step.
func metrics(runDir string) []byte {
	text, _ := os.ReadFile(filepath.Join(runDir, "metrics.jsonl"))
	return text[:bytes.LastIndexByte(text, '\n')+1]
}

// StepsTaken is cheap enough to poll, but right only before the run's first validation.
// It falls when the run goes back to a checkpoint.
func StepsTaken(runDir string) int { return bytes.Count(metrics(runDir), []byte("\n")) }

// Records returns what a run has logged so far.
func Records(runDir string) (steps []run.TrainingRecord, validations []run.ValidationRecord) {
	for line := range bytes.Lines(metrics(runDir)) {
		var training run.TrainingRecord
		var validation run.ValidationRecord
		if json.Unmarshal(line, &training) != nil || json.Unmarshal(line, &validation) != nil {
			must.Failf("metrics.jsonl of %s has a damaged line: %s", runDir, line)
		}
		if training.Components != nil {
			steps = append(steps, training)
		} else if validation.Validation != nil {
			validations = append(validations, validation)
		}
	}
	return steps, validations
}
