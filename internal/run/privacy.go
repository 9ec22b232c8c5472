package run

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"chorus/internal/disk"
	"chorus/internal/private"
)

// KeepPrivate closes the folder of a new run or model to whoever may not read all of its inputs. What is later written
// there, by any process, takes after it. It leaves a folder that holds settings or other files as it is.
func KeepPrivate(dir string, inputs ...string) error {
	list, err := entries(dir)
	isBrokenLink := func() bool { _, err := os.Readlink(dir); return err == nil && !disk.Exists(dir) }
	if err != nil || isBrokenLink() || disk.Exists(filepath.Join(dir, SettingsFile)) || slices.ContainsFunc(list, isForeign) && !IsRun(dir) {
		return nil // it is resumed, or will be refused with a better reason
	}
	return private.Of(dir, inputs...).MakeFolder(dir)
}

// RemoveIfUnused returns a function that removes dir if it is missing now and empty then, as when a command is refused
// after KeepPrivate.
func RemoveIfUnused(dir string) func() {
	if disk.Exists(dir) {
		return func() {}
	}
	return func() { _ = syscall.Rmdir(dir) }
}
