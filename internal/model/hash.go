package model

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"chorus/internal/disk"
	"chorus/internal/model/safetensors"
)

// WeightsSHA256 hashes the weights alone: components in order and then any gate,
// parameters in the order of the layout, little-endian values without gaps.
func (m *Model) WeightsSHA256() (string, error) {
	hash := sha256.New()
	for component := range m.Components {
		vector, err := m.Vector(component, Weights)
		if err != nil {
			return "", err
		}
		if err := safetensors.WriteValues(hash, vector.tensors(&m.Transformer.Layout)); err != nil {
			return "", err
		}
	}
	if m.Gate != nil {
		state := m.Gate.State()
		if err := safetensors.WriteValues(hash, Flat(state.Weights).tensors(state.Shape.Layout())); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// FolderSHA256 hashes the names and contents of all files in a folder: it is the
// SHA-256 of what sha256sum prints for them, in the byte order of their names.
// It is safe on the model/ of a live run, and returns fs.ErrNotExist if there is none.
func FolderSHA256(dir string) (string, error) {
	files, err := disk.ReadFolder(filepath.Clean(dir), openAll)
	if err != nil {
		return "", err
	}
	defer files.Close()
	all := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		hash := sha256.New()
		if _, err := io.Copy(hash, files[name]); err != nil {
			return "", err
		}
		_, _ = fmt.Fprintf(all, "%x  %s\n", hash.Sum(nil), name) // hashes never fail
	}
	return fmt.Sprintf("%x", all.Sum(nil)), nil
}

func openAll(dir string) (heldFiles, error) {
	files := heldFiles{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		if !entry.IsDir() {
			files[name], err = openSaved(filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		files.Close()
	}
	return files, err
}
