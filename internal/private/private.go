// Package private keeps what is made from private files private: whoever may not read one of the inputs gets no
// permission on the result.
package private

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Denied is the permission bits that a result must lack. Its zero value leaves them to the umask.
type Denied fs.FileMode

const group, others Denied = 0o070, 0o007

// OwnerOnly leaves a result to its owner.
const OwnerOnly = group | others

// runSecrets are the owner's alone in every run, so they say nothing of its data.
var runSecrets = []string{"admin.key", "admin.yaml"}

// Of returns what must be denied to an output that is made from some files and folders, with all that is not hidden
// below them. "-" is stdin, and a path that does not exist denies nothing. The folders above an input count too, but
// for those that guard the output as well.
func Of(output string, inputs ...string) (d Denied) {
	r := result{groupOf(output), enclosing(nearest(filepath.Clean(output)))}
	for _, path := range inputs {
		if path == "-" {
			path = "/dev/stdin"
		}
		d |= r.above(path) | r.below(path, nil)
	}
	return d
}

// A result belongs to a group, and lies in some folders.
type result struct {
	gid     uint32
	folders []fs.FileInfo
}

func (r result) above(path string) (d Denied) {
	for _, folder := range enclosing(path) {
		if !contains(r.folders, folder) {
			d |= ofFile(folder, r.gid)
		}
	}
	return d
}

func (r result) below(path string, visited []fs.FileInfo) Denied {
	info, err := os.Stat(path)
	if err != nil || contains(visited, info) {
		return 0
	}
	d := ofFile(info, r.gid)
	if !info.IsDir() {
		return d
	}
	entries, _ := os.ReadDir(path) // whoever reads the input reports that
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || slices.Contains(runSecrets, entry.Name()) {
			continue
		}
		inner := filepath.Join(path, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			d |= r.above(inner)
		}
		d |= r.below(inner, append(visited, info))
	}
	return d
}

// nearest returns path if something has that name, and otherwise the nearest folder above it that exists.
func nearest(path string) string {
	if _, err := os.Lstat(path); err == nil || path == filepath.Dir(path) {
		return path
	}
	return nearest(filepath.Dir(path))
}

// enclosing returns the folders that must be entered to reach what path leads to, once its links are followed.
func enclosing(path string) (folders []fs.FileInfo) {
	dir, err := filepath.EvalSymlinks(path)
	if path == "" || err != nil {
		return nil
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir = filepath.Dir(dir)
	}
	for ; ; dir += "/.." {
		info, err := os.Stat(dir)
		if err != nil || contains(folders, info) {
			return folders
		}
		folders = append(folders, info)
	}
}

func contains(files []fs.FileInfo, file fs.FileInfo) bool {
	return slices.ContainsFunc(files, func(other fs.FileInfo) bool { return os.SameFile(other, file) })
}

// Like returns what a file or a folder itself denies, for what is put into it.
func Like(path string) Denied {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return ofFile(info, gidOf(info))
}

// ofFile judges one input of an output that belongs to the group gid.
func ofFile(info fs.FileInfo, gid uint32) Denied {
	if info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return OwnerOnly // nobody can tell where its text came from
	}
	needed := Denied(0o044)
	if info.IsDir() {
		needed = 0o011 // its files are within reach of whoever may enter it
	}
	switch lacking := needed &^ Denied(info.Mode()); {
	case lacking == 0:
		return 0
	case lacking&group == 0 && gidOf(info) == gid:
		return others
	}
	return OwnerOnly
}

// groupOf returns the group that path has, or would be given.
func groupOf(path string) uint32 {
	path, _ = filepath.Abs(path)
	place := nearest(path)
	if info, err := os.Stat(place); err == nil && (place == path || info.Mode()&fs.ModeSetgid != 0 || runtime.GOOS == "darwin") {
		return gidOf(info)
	}
	return uint32(os.Getegid())
}

func gidOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Gid }

// Apply takes the permissions from a folder and all below it.
func (d Denied) Apply(root string) error {
	if d == 0 {
		return nil
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		return errors.Join(err, d.take(root+"/"+name))
	})
}

// take leaves links, pipes and devices alone.
func (d Denied) take(path string) error {
	info, err := os.Lstat(path)
	if err != nil || Denied(info.Mode())&d == 0 || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	return os.Chmod(path, info.Mode()&^fs.FileMode(d))
}

// OpenFile is os.OpenFile for a result. A file that exists loses the permissions too, before anything is written.
func (d Denied) OpenFile(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o666&^fs.FileMode(d))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && Denied(info.Mode())&d != 0 {
		err = file.Chmod(info.Mode() &^ fs.FileMode(d))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// MakeFolder makes a folder for a result, or takes the permissions from the one that is there. If none are denied,
// it does nothing.
func (d Denied) MakeFolder(dir string) error {
	if d == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777&^fs.FileMode(d)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := d.take(dir + "/."); err != nil {
		return fmt.Errorf("%s would hold private text, and cannot be closed to other users (%w): choose a new folder", dir, err)
	}
	return nil
}
