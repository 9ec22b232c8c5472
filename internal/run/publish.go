package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// CheckVacant reports an error unless dir is absent or an empty folder.
func CheckVacant(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case len(entries) > 0 || errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%s is taken, and Chorus does not overwrite it: give -o a new folder", dir)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// SaveModel writes a model folder outside any run, as PublishFolder does.
func SaveModel(dir string, d Description, source Source) error {
	return PublishFolder(dir, func(staged string) error { return writeFolder(systemDisk{}, staged, d, nil, source) })
}

// PublishFolder has create make a folder of files beside dir, syncs them, and renames it to dir,
// which must be vacant. So dir appears whole or not at all.
func PublishFolder(dir string, create func(staged string) error) (err error) {
	if err := CheckVacant(dir); err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(parent, filepath.Base(dir)+".partial-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	staged := filepath.Join(scratch, "new")
	if err := create(staged); err != nil {
		return explainFullDisk(parent, err)
	}
	if info, err := os.Stat(dir); err == nil { // an empty folder may have been made private on purpose
		if err := os.Chmod(staged, info.Mode()); err != nil {
			return err
		}
	}
	if err := syncAll(staged); err != nil {
		return err
	}
	// Unlike os.Rename, this replaces an empty folder. It never replaces one that holds anything.
	if err := syscall.Rename(staged, dir); err != nil {
		return fmt.Errorf("cannot put the result at %s (%w): give -o a new folder", dir, err)
	}
	return systemDisk{}.SyncDir(parent)
}

func syncAll(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return systemDisk{}.SyncDir(path) // which syncs a file as well
	})
}
