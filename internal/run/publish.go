package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"chorus/internal/private"
)

// CheckVacant reports an error unless dir is absent, or is or links to an empty folder other than the current one.
func CheckVacant(dir string) error {
	_, err := resolveVacant(dir)
	return err
}

// resolveVacant returns the path that a rename must replace for dir to hold the result.
func resolveVacant(dir string) (string, error) {
	dir = filepath.Clean(dir)
	entries, err := os.ReadDir(dir)
	switch {
	case len(entries) > 0 || errors.Is(err, syscall.ENOTDIR):
		return "", fmt.Errorf("%s is taken, and Chorus does not overwrite it: give -o a new folder", dir)
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(dir); err == nil {
			return "", fmt.Errorf("%s is a link to %q, which does not exist: make that folder, or give -o a new one", dir, target)
		}
		return dir, nil
	case err != nil:
		return "", err
	}
	folder, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	// Replacing it would leave the user's shell in a deleted folder.
	if current, err := os.Stat("."); err == nil && os.SameFile(folder, current) {
		return "", fmt.Errorf("%q is the current folder, which the result would replace: give -o a new folder, such as ./model", dir)
	}
	return filepath.EvalSymlinks(dir)
}

// KeepPrivate closes the folder of a new run or model to whoever may not read all of its inputs. What is later written
// there, by any process, takes after it. It leaves a folder that holds settings or other files as it is.
func KeepPrivate(dir string, inputs ...string) error {
	list, err := entries(dir)
	isBrokenLink := func() bool { _, err := os.Readlink(dir); return err == nil && !exists(dir) }
	if err != nil || isBrokenLink() || exists(filepath.Join(dir, SettingsFile)) || slices.ContainsFunc(list, isForeign) && !IsRun(dir) {
		return nil // it is resumed, or will be refused with a better reason
	}
	return private.Of(dir, inputs...).MakeFolder(dir)
}

// RemoveIfUnused returns a function that removes dir if it is missing now and empty then, as when a command is refused
// after KeepPrivate.
func RemoveIfUnused(dir string) func() {
	if exists(dir) {
		return func() {}
	}
	return func() { _ = syscall.Rmdir(dir) }
}

// SaveModel writes a model folder outside any run, as PublishFolder does.
func SaveModel(dir string, d Description, source Source) error {
	return PublishFolder(dir, func(staged string) error { return writeFolder(systemDisk{}, staged, d, nil, source) })
}

// PublishFolder has create make a folder of files beside dir, syncs them, and renames it to dir,
// which must be vacant. So dir appears whole or not at all.
func PublishFolder(dir string, create func(staged string) error) (err error) {
	if dir, err = resolveVacant(dir); err != nil {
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
		if err := private.Like(dir).Apply(staged); err != nil {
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
