package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
	"chorus/internal/model"
)

// OpenModel opens a model folder, be it a snapshot or a checkpoint. Given a RUN,
// it opens model/, or the newest whole checkpoint if there is no model/ yet.
func OpenModel(path string) (*model.Model, error) {
	if path = filepath.Clean(path); IsRun(filepath.Dir(path)) && filepath.Base(path) == ModelDir {
		if m, err := model.Open(path); !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no model at %s: %w", path, fs.ErrNotExist)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%s is a file, but a model is a folder: name the one that chorus train wrote", path)
	case model.IsModel(path):
		return model.Open(path)
	case IsRun(path):
		return openRun(path)
	case store.IsData(path):
		return nil, fmt.Errorf("%s holds prepared data, not a model: train one on it with chorus train", path)
	}
	if _, err := os.ReadDir(path); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s holds no model and no run: name the folder that chorus train wrote", path)
}

func openRun(dir string) (*model.Model, error) {
	if m, err := model.Open(filepath.Join(dir, ModelDir)); !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	checkpoint, err := LatestCheckpoint(dir, nil)
	if err != nil {
		return nil, err
	}
	if checkpoint == nil {
		command := "train"
		if disk.Exists(filepath.Join(dir, TeacherDir, DistillationFile)) {
			command = "distill"
		}
		return nil, fmt.Errorf("the run in %s has saved no model and no checkpoint yet: let chorus %s go on", dir, command)
	}
	return checkpoint.Model, nil
}
