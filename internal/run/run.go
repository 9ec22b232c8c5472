// Package run holds the files of a RUN, the folder that is a training run's one
// source of truth:
//
//	run.yaml             the settings
//	submission.json      the newest invocation of train, and how it ended
//	controls.json        what an operator has changed
//	events.jsonl         faults, recoveries, checkpoints and such changes
//	metrics.jsonl        one JSON record a line
//	terms/N              who took term N, and its heartbeat
//	staging/N/           where term N writes before it publishes
//	checkpoints/step-N/  a model folder with Adam's moments and the Progress
//	snapshots/step-N/    a model folder, kept for averaging
//	model/               a model folder: the result
//	replay/              prepared data: the old text that a fine-tuning replays
//	damaged/             checkpoints that failed to verify
//
// A model folder holds
//
//	manifest.json                     checksum, version, description, and each other file's size and XXH3-64
//	source.spm, target.spm            the vocabularies
//	component-Z.safetensors           the weights of component Z
//	component-Z.mean.safetensors      in a checkpoint: Adam's first moment
//	component-Z.variance.safetensors  in a checkpoint: Adam's second moment
//	progress.json                     in a checkpoint: the Progress, and the length of metrics.jsonl
//
// A safetensors file is a little-endian uint64, a JSON header of that length,
// and the little-endian float32 values of each parameter, without gaps.
//
// Anyone may read a RUN at any time. Only a Term writes, and every change that
// it makes goes by a path through its staging folder, so that a successor
// fences it by renaming that one folder.
package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The names of a run's settings and of its best model.
const (
	SettingsFile = "run.yaml"
	ModelDir     = "model"
)

const (
	metricsFile    = "metrics.jsonl"
	termsDir       = "terms"
	stagingDir     = "staging"
	checkpointsDir = "checkpoints"
	snapshotsDir   = "snapshots"
	damagedDir     = "damaged"

	stepPrefix = "step-"
	// previousSuffix marks a folder that has stepped aside for its replacement.
	previousSuffix = ".previous"
)

var (
	// ErrDamaged marks a saved file that is missing or is not what was written.
	ErrDamaged = errors.New("damaged")
	// ErrInUse marks a run whose holder is alive.
	ErrInUse = errors.New("in use")
	// ErrDeposed marks a write by a term that has ended.
	ErrDeposed = errors.New("this process no longer holds the run")
)

// IsRun reports whether dir is a RUN, even one with nothing saved yet.
func IsRun(dir string) bool {
	if info, err := os.Stat(filepath.Join(dir, termsDir)); err == nil && info.IsDir() {
		return true
	}
	return exists(filepath.Join(dir, SettingsFile))
}

func damaged(path, why string) error { return fmt.Errorf("%s is %w: %s", path, ErrDamaged, why) }

func newerFormat(path string, version int) error {
	return fmt.Errorf("%s has format version %d, but this Chorus reads up to %d: use a newer Chorus", path, version, formatVersion)
}

func exists(path string) bool { _, err := os.Stat(path); return err == nil }

// absent differs from !exists where the answer is unknown, as without permission.
func absent(path string) bool { _, err := os.Stat(path); return errors.Is(err, fs.ErrNotExist) }

func numberName(n int64) string { return strconv.FormatInt(n, 10) }

func stepName(step int64) string { return stepPrefix + numberName(step) }

// entries lists a folder that need not exist yet.
func entries(dir string) ([]fs.DirEntry, error) {
	list, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return list, err
}

// numbered returns, in rising order, each N for which dir holds prefix + N.
func numbered(dir, prefix string) ([]int64, error) {
	list, err := entries(dir)
	if err != nil {
		return nil, err
	}
	var numbers []int64
	for _, entry := range list {
		n, err := strconv.ParseInt(strings.TrimPrefix(entry.Name(), prefix), 10, 64)
		if err == nil && n >= 0 && entry.Name() == prefix+numberName(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}
