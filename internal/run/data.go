package run

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"chorus/internal/corpus/store"
)

// ReplayDir is the prepared data in which a fine-tuning keeps the pairs that it replays.
const ReplayDir = "replay"

// FindData opens the data that the run in dir trains on, given its fingerprint. It also
// looks inside the run, which may have been moved with its data.
func FindData(dir, fingerprint string) (*store.Data, error) {
	submission, err := ReadSubmission(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	own := filepath.Join(dir, "data")
	moved := slices.Clone(submission.Folders)
	for i, folder := range moved {
		if inside := filepath.Join(dir, filepath.Base(folder.Dir)); store.IsData(inside) {
			moved[i].Dir = inside
		} else if i == 0 && store.IsData(own) {
			moved[i].Dir = own
		}
	}
	var missing error
	for _, folders := range [][]store.Folder{{{Dir: own, Weight: 1}}, moved, submission.Folders} {
		if len(folders) == 0 {
			continue
		}
		gone := slices.IndexFunc(folders, func(folder store.Folder) bool { return !store.IsData(folder.Dir) })
		missing = fmt.Errorf("the run's data is no longer at %s: put it back, or link to it from %s", folders[max(gone, 0)].Dir, own)
		if gone >= 0 {
			continue
		}
		data, err := store.OpenAll(folders)
		if err != nil {
			missing = err
		} else if data.Fingerprint == fingerprint {
			return data, nil
		} else if err := data.Close(); err != nil {
			return nil, err
		}
	}
	return nil, missing
}

// PublishReplay has fill write ReplayDir, which appears whole or not at all, in place of any that is there.
func (t *Term) PublishReplay(fill func(dir string) error) error {
	return t.write(func(s *stage) error {
		scratch := s.scratch()
		defer s.remove(scratch)
		if err := s.disk.Mkdir(scratch); err != nil {
			return err
		}
		if err := fill(scratch); err != nil {
			return err
		}
		if err := s.disk.SyncDir(scratch); err != nil {
			return err
		}
		if err := s.discard(ReplayDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return s.move(scratch, ReplayDir)
	})
}

// Enclosing returns the RUN that a model's folder belongs to, or "" for a bare model.
func (m *Model) Enclosing() string {
	dir, err := filepath.Abs(m.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return ""
	}
	parent := filepath.Dir(dir)
	if kind := filepath.Base(parent); kind == checkpointsDir || kind == snapshotsDir {
		parent = filepath.Dir(parent)
	} else if name := filepath.Base(dir); name != ModelDir && name != ModelDir+previousSuffix {
		return ""
	}
	if !IsRun(parent) {
		return ""
	}
	return parent
}
