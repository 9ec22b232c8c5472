package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"chorus/internal/private"
)

const (
	// ScratchPrefix begins the name of what is not whole yet, which a crash may leave behind.
	ScratchPrefix = ".chorus-scratch-"
	// PreviousSuffix marks a folder that has stepped aside for its replacement.
	PreviousSuffix = ".previous"
)

// A Writer changes what is below the folder Root, one name at a time and each all at once.
type Writer struct {
	FS
	Root string
	// Staging is the folder, on the same file system, where files wait until they are whole.
	Staging string
}

// Path returns the path of a name below Root.
func (w Writer) Path(name string) string { return w.Root + "/" + name }

// WithScratch gives use a new path in Staging, and then deletes whatever is still there.
func (w Writer) WithScratch(use func(path string) error) error {
	path := w.Staging + "/" + ScratchPrefix + rand.Text()
	defer func() { _ = w.RemoveAll(path) }() // what is left is in nobody's way
	return use(path)
}

// WriteFile creates or replaces a file.
func (w Writer) WriteFile(name string, denied private.Denied, content Content) error {
	return w.WithScratch(func(scratch string) error {
		if err := Create(w, scratch, denied, content); err != nil {
			return err
		}
		return w.MoveTo(scratch, name)
	})
}

// WriteFolder creates or replaces a folder, which is as private as Root. fill gets an empty folder, and must sync the
// files that it makes there. At every moment the old or the new folder is whole, where ReadFolder finds it.
func (w Writer) WriteFolder(name string, fill func(dir string) error) error {
	return w.withFolder(fill, func(scratch string) error {
		if err := seal(w, scratch, private.Like(w.Root)); err != nil {
			return err
		}
		if err := w.Settle(name); err != nil {
			return err
		}
		if Absent(w.Path(name)) {
			return w.MoveTo(scratch, name)
		}
		err := w.Exchange(scratch, w.Path(name))
		if err == nil {
			return w.SyncDir(w.Path(filepath.Dir(name)))
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		// The old folder waits outside Staging, which may be deleted after a crash.
		if err = w.MoveTo(w.Path(name), name+PreviousSuffix); err == nil {
			err = w.MoveTo(scratch, name)
		}
		return errors.Join(err, w.Settle(name))
	})
}

// withFolder fills a new scratch folder, and hands it to publish.
func (w Writer) withFolder(fill, publish func(dir string) error) error {
	return w.WithScratch(func(scratch string) error {
		if err := w.Mkdir(scratch); err != nil {
			return err
		}
		if err := fill(scratch); err != nil {
			return err
		}
		return publish(scratch)
	})
}

// seal readies a folder for its name. Its files lose the permissions too, since a copy of one keeps its own.
func seal(d FS, dir string, denied private.Denied) error {
	if err := denied.Apply(dir); err != nil {
		return err
	}
	return d.SyncDir(dir)
}

// Settle ends a WriteFolder that was cut short. A folder that has stepped aside goes if its replacement has arrived,
// and otherwise comes back.
func (w Writer) Settle(name string) error {
	previous := name + PreviousSuffix
	switch {
	case !Exists(w.Path(previous)):
		return nil
	case Exists(w.Path(name)):
		return w.Delete(previous)
	default:
		return w.MoveTo(w.Path(previous), name)
	}
}

// MoveTo gives a path a name below Root, durably. It makes the name's folder if need be.
func (w Writer) MoveTo(path, name string) error {
	if parent := w.Path(filepath.Dir(name)); Absent(parent) {
		if err := w.Mkdir(parent); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := w.SyncDir(w.Root); err != nil {
			return err
		}
	}
	return Move(w, path, w.Path(name))
}

// Delete removes a name, and all below it, at once.
func (w Writer) Delete(name string) error {
	return w.WithScratch(func(scratch string) error { return w.Rename(w.Path(name), scratch) })
}

// WriteFile creates or replaces the file at path, by way of a hidden one beside it. It replaces a link, too.
func WriteFile(path string, denied private.Denied, content Content) error {
	dir, name := filepath.Split(path)
	return Writer{System, dir + ".", dir + "."}.WriteFile(name, denied, content)
}

// Publish renames a folder of synced files to path, which must be absent or an empty folder.
func Publish(staged, path string, denied private.Denied) error {
	entries, listErr := os.ReadDir(path)
	if info, err := os.Stat(path); err == nil && listErr == nil && len(entries) == 0 { // it may have been made private on purpose
		if err := os.Chmod(staged, info.Mode()); err != nil {
			return err
		}
		denied |= private.Like(path)
	}
	if err := seal(System, staged, denied); err != nil {
		return err
	}
	return Move(System, staged, path)
}
