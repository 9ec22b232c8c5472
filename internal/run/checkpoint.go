package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"chorus/internal/nmt/transformer"
)

// A Checkpoint is an open model folder with all that training needs to go on.
type Checkpoint struct {
	*Model
	Progress Progress

	metricsBytes int64
}

// savedProgress is the whole of progressFile.
type savedProgress struct {
	Progress
	MetricsBytes int64 `json:"metrics_bytes"`
}

// A damagedCheckpoint was passed over in the search for a whole one.
type damagedCheckpoint struct {
	step int64
	err  error
}

// CheckpointSteps returns the steps of a run's checkpoints, whole or not, oldest first.
func CheckpointSteps(dir string) ([]int64, error) {
	return numbered(filepath.Join(dir, checkpointsDir), stepPrefix)
}

// LatestCheckpoint opens the newest checkpoint whose every file verifies, or
// returns nil if the run has none. It tells notify, which may be nil, of newer
// ones that are damaged. It changes nothing, and is safe on a live run.
func LatestCheckpoint(dir string, notify func(string)) (*Checkpoint, error) {
	checkpoint, passed, err := newestWhole(dir)
	if notify != nil {
		for _, bad := range passed {
			notify(fmt.Sprintf("%v; using the checkpoint of step %d instead", bad.err, checkpoint.Step))
		}
	}
	return checkpoint, err
}

// newestWhole returns damaged checkpoints only along with a whole one.
func newestWhole(dir string) (*Checkpoint, []damagedCheckpoint, error) {
	for range maxAttempts {
		steps, err := CheckpointSteps(dir)
		if err != nil {
			return nil, nil, err
		}
		checkpoint, passed, err := newestWholeOf(dir, steps)
		if checkpoint != nil {
			return checkpoint, passed, nil
		}
		// A live run may have pruned what was listed.
		if now, _ := CheckpointSteps(dir); slices.Equal(now, steps) {
			return nil, nil, err
		}
	}
	return nil, nil, fmt.Errorf("the checkpoints of %s are pruned faster than they can be opened: try again", dir)
}

func newestWholeOf(dir string, steps []int64) (*Checkpoint, []damagedCheckpoint, error) {
	var passed []damagedCheckpoint
	for _, step := range slices.Backward(steps) {
		checkpoint, err := openCheckpoint(dir, step)
		if err == nil {
			if err = checkpoint.verify(); err == nil {
				return checkpoint, passed, nil
			}
			checkpoint.Close()
		}
		if !errors.Is(err, ErrDamaged) {
			return nil, nil, err
		}
		passed = append(passed, damagedCheckpoint{step, err})
	}
	if len(passed) == 0 {
		return nil, nil, nil
	}
	return nil, nil, fmt.Errorf("every checkpoint of %s is damaged, and all were left as they are: put one back from a copy, or train into another folder. In the newest, %w",
		dir, passed[0].err)
}

// openCheckpoint verifies all but the tensors.
func openCheckpoint(dir string, step int64) (*Checkpoint, error) {
	m, err := openFolder(filepath.Join(dir, checkpointsDir, stepName(step)))
	if err != nil {
		return nil, err
	}
	saved, err := m.readProgress(step)
	if err != nil {
		m.Close()
		return nil, err
	}
	saved.Gate = m.Gate
	return &Checkpoint{Model: m, Progress: saved.Progress, metricsBytes: saved.MetricsBytes}, nil
}

func (m *Model) readProgress(step int64) (saved savedProgress, _ error) {
	file, ok := m.files[progressFile]
	if !ok {
		return saved, damaged(m.Dir, "it holds weights alone")
	}
	text, err := file.readAll()
	if err != nil {
		return saved, err
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return saved, damaged(file.Name(), err.Error())
	}
	if saved.Step != step {
		return saved, damaged(m.Dir, fmt.Sprintf("it holds step %d", saved.Step))
	}
	return saved, nil
}

// SaveCheckpoint publishes a checkpoint, unless that step has one. Only then does
// it prune: all but the newest keep checkpoints, and the snapshots that none of
// those names. After an error the new checkpoint is whole or not there at all.
func (t *Term) SaveCheckpoint(d Description, p Progress, source Source, keep int) error {
	if keep < 1 || d.Step != p.Step {
		return fmt.Errorf("cannot save the weights of step %d with the progress of step %d and keep %d checkpoints", d.Step, p.Step, keep)
	}
	return t.write(func(s *stage) error {
		name := filepath.Join(checkpointsDir, stepName(p.Step))
		if exists(s.fenced(name)) {
			return nil
		}
		metricsBytes, err := s.syncMetrics()
		if err != nil {
			return err
		}
		progress, err := json.MarshalIndent(savedProgress{p, metricsBytes}, "", "  ")
		if err != nil {
			return fmt.Errorf("cannot save the progress of step %d: %w", p.Step, err)
		}
		if err := s.publishFolder(name, d, append(progress, '\n'), source); err != nil {
			return err
		}
		return s.prune(keep)
	})
}

// StartFrom saves a model as the checkpoint of step 0, with no moments. Each of the
// components of a single model's run is a copy of it.
func (t *Term) StartFrom(model *Model, strategy string, components int) error {
	d := model.Description
	d.Step, d.Dev, d.Strategy, d.Components = 0, nil, strategy, components
	return t.SaveCheckpoint(d, Progress{Updates: make([]int64, d.Components)}, func(z int, part Part) (Vector, error) {
		if part == Weights {
			return model.Vector(z%model.Components, part)
		}
		return func(p transformer.Parameter) ([]float32, error) { return make([]float32, p.Len()), nil }, nil
	}, 1)
}

func (s *stage) prune(keep int) error {
	steps, err := CheckpointSteps(s.run)
	if err != nil {
		return err
	}
	for ; len(steps) > keep; steps = steps[1:] {
		if err := s.discard(filepath.Join(checkpointsDir, stepName(steps[0]))); err != nil {
			return err
		}
	}
	// A pruned checkpoint must not come back after a power cut, without its snapshots.
	if err := s.disk.SyncDir(s.fenced(checkpointsDir)); err != nil {
		return err
	}

	var needed []int64
	for _, step := range steps {
		checkpoint, err := openCheckpoint(s.run, step)
		if errors.Is(err, ErrDamaged) {
			continue // it cannot be restored, so it needs nothing
		}
		if err != nil {
			return err
		}
		checkpoint.Close()
		needed = append(needed, checkpoint.Progress.needs()...)
	}
	snapshots, err := numbered(filepath.Join(s.run, snapshotsDir), stepPrefix)
	if err != nil {
		return err
	}
	for _, step := range snapshots {
		if !slices.Contains(needed, step) {
			if err := s.discard(snapshotName(step)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restore opens the newest checkpoint whose every file verifies, or returns nil
// if the run has none, and cuts metrics.jsonl back to what it held then. It moves
// newer, damaged checkpoints to damaged/ and tells notify, which may be nil. If
// all are damaged, or one cannot be read for another reason, it changes nothing.
func (t *Term) Restore(notify func(string)) (*Checkpoint, error) {
	var checkpoint *Checkpoint
	err := t.write(func(s *stage) error {
		var passed []damagedCheckpoint
		var err error
		if checkpoint, passed, err = newestWhole(s.run); err != nil {
			return err
		}
		if checkpoint == nil {
			return s.cutMetrics(0)
		}
		for _, bad := range passed {
			aside, err := s.setAside(bad.step)
			if err != nil {
				return err
			}
			if notify != nil {
				notify(fmt.Sprintf("%v; moved that checkpoint to %s, and going on from step %d", bad.err, aside, checkpoint.Step))
			}
		}
		return s.cutMetrics(checkpoint.metricsBytes)
	})
	if err != nil && checkpoint != nil {
		checkpoint.Close()
		checkpoint = nil
	}
	return checkpoint, err
}

// SetAside moves a checkpoint that is whole but of no use to damaged/, and returns
// its new path.
func (t *Term) SetAside(step int64) (path string, err error) {
	err = t.write(func(s *stage) error {
		path, err = s.setAside(step)
		return err
	})
	return path, err
}

func (s *stage) setAside(step int64) (path string, err error) {
	aside := filepath.Join(damagedDir, fmt.Sprintf("%s-term-%d", stepName(step), s.number))
	return filepath.Join(s.run, aside), s.move(s.fenced(filepath.Join(checkpointsDir, stepName(step))), aside)
}

func snapshotName(step int64) string { return filepath.Join(snapshotsDir, stepName(step)) }

// SaveSnapshot keeps the weights of step d.Step for averaging, in place of any of
// that step. The next checkpoint prunes it unless a kept Progress names it.
func (t *Term) SaveSnapshot(d Description, source Source) error {
	return t.write(func(s *stage) error { return s.publishFolder(snapshotName(d.Step), d, nil, source) })
}

// OpenSnapshot opens the snapshot of a step. A missing one counts as damaged.
func (t *Term) OpenSnapshot(step int64) (*Model, error) {
	dir := filepath.Join(t.dir, snapshotName(step))
	m, err := openPublished(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = damaged(dir, "it is missing")
	}
	if err != nil {
		return nil, t.stage.Load().explain(err)
	}
	return m, nil
}
