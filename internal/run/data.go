package run

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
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

// Enclosing returns the RUN that a model's folder belongs to, or "" for a bare model.
func Enclosing(modelDir string) string {
	dir, err := filepath.Abs(modelDir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return ""
	}
	parent := filepath.Dir(dir)
	if kind := filepath.Base(parent); kind == checkpointsDir || kind == snapshotsDir {
		parent = filepath.Dir(parent)
	} else if name := filepath.Base(dir); name != ModelDir && name != ModelDir+disk.PreviousSuffix {
		return ""
	}
	if !IsRun(parent) {
		return ""
	}
	return parent
}
