package run

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"chorus/internal/corpus/store"
	"chorus/internal/distill"
)

// maxAttempts bounds how often a reader starts again because a live run got ahead of it.
const maxAttempts = 100

// OpenModel opens a model folder, be it a snapshot or a checkpoint. Given a RUN,
// it opens model/, or the newest whole checkpoint if there is no model/ yet.
func OpenModel(path string) (*Model, error) {
	if path = filepath.Clean(path); IsRun(filepath.Dir(path)) && filepath.Base(path) == ModelDir {
		if m, err := openPublished(path); !errors.Is(err, fs.ErrNotExist) {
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
	case isModel(path):
		return openFolder(path)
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

// isModel recognises a damaged model too.
func isModel(dir string) bool {
	if exists(filepath.Join(dir, tensorFile(0, Weights))) {
		return true
	}
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	return err == nil && bytes.Contains(text, []byte(`"`+formatName+`"`))
}

func openRun(dir string) (*Model, error) {
	if m, err := openPublished(filepath.Join(dir, ModelDir)); !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	checkpoint, err := LatestCheckpoint(dir, nil)
	if err != nil {
		return nil, err
	}
	if checkpoint == nil {
		command := "train"
		if distill.Exists(distill.Dir(dir)) {
			command = "distill"
		}
		return nil, fmt.Errorf("the run in %s has saved no model and no checkpoint yet: let chorus %s go on", dir, command)
	}
	return checkpoint.Model, nil
}

// openFolder returns fs.ErrNotExist only if the folder itself is not there.
func openFolder(dir string) (*Model, error) {
	return fromOneVersion(dir, (*Model).Close, func() (*Model, error) {
		m := &Model{Dir: dir, files: map[string]heldFile{}}
		if err := m.load(); err != nil {
			m.Close()
			return nil, err
		}
		return m, nil
	})
}

func openPublished(dir string) (*Model, error) { return fromPublished(dir, openFolder) }

// fromPublished reads a folder that may have stepped aside for its replacement.
func fromPublished[T any](dir string, read func(dir string) (T, error)) (result T, err error) {
	for range maxAttempts {
		for _, path := range []string{dir, dir + previousSuffix, dir} {
			if result, err = read(path); !errors.Is(err, fs.ErrNotExist) {
				return result, err
			}
		}
		if !exists(dir+previousSuffix) && !exists(dir) {
			break
		}
	}
	return result, err
}

// fromOneVersion repeats read until dir has named one folder from start to end.
// It hands other results to discard.
func fromOneVersion[T any](dir string, discard func(T), read func() (T, error)) (none T, _ error) {
	for range maxAttempts {
		// While the folder is open, no other can be given its inode.
		folder, err := os.Open(dir)
		if err != nil {
			return none, err
		}
		before, err := folder.Stat()
		if err != nil {
			return none, errors.Join(err, folder.Close())
		}
		result, err := read()
		after, statErr := os.Stat(dir)
		_ = folder.Close() // it was only read
		if statErr == nil && os.SameFile(before, after) {
			return result, err
		}
		if err == nil {
			discard(result)
		}
	}
	return none, fmt.Errorf("%s is replaced faster than it can be opened: try again", dir)
}
