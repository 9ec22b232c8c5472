package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"chorus/internal/private"
)

// WriteOutput is WriteFile for a file that the user named. It follows links, and keeps the owners and the mode of an
// old file, less what is denied.
func WriteOutput(path string, denied private.Denied, content Content) error {
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return WriteFile(linkTarget(path), denied, content)
	} else if err != nil {
		return err
	}
	return WriteFile(linkTarget(path), private.OwnerOnly, func(w io.Writer) error {
		file, mode, owners := w.(*os.File), old.Mode().Perm()&^fs.FileMode(denied), old.Sys().(*syscall.Stat_t)
		if file.Chown(int(owners.Uid), int(owners.Gid)) != nil && file.Chown(-1, int(owners.Gid)) != nil {
			mode &^= 0o070 // they were another group's
		}
		if err := file.Chmod(mode); err != nil {
			return err
		}
		return content(file)
	})
}

// linkTarget follows symbolic links, to a file that need not exist. os.Stat has found that they do not loop.
func linkTarget(path string) string {
	for {
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target // cleaning it would mistake a .. after a linked folder
		}
		path = target
	}
}

// WriteOutputFolder makes a folder that the user named, which must be Vacant. fill is as for Writer.WriteFolder.
func WriteOutputFolder(dir string, fill func(dir string) error) (err error) {
	if dir, err = Vacant(dir); err != nil {
		return err
	}
	parent := filepath.Dir(dir)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(parent, filepath.Base(dir)+".partial-") // which only its owner may enter
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(ExplainFull(parent, err), os.RemoveAll(staging)) }()
	return Writer{System, parent, staging}.withFolder(fill, func(staged string) error {
		if err := Publish(staged, dir, 0); err != nil {
			return fmt.Errorf("cannot put the result at %s (%w): give -o a new folder", dir, err)
		}
		return nil
	})
}

// Vacant returns the path that a rename must replace for dir to hold a result. It is an error unless dir is absent, or
// is or links to an empty folder other than the current one.
func Vacant(dir string) (string, error) {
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
