package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"

	"chorus/internal/corpus/align"
	"chorus/internal/private"
)

// writeAligned writes to stdout, or to a file that changes only once the result is complete.
func writeAligned(path string, inputs []string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(os.Stdout)
	}
	info, err := os.Stat(path)
	stdout, _ := os.Stdout.Stat()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return outputError(path, err)
	case err != nil:
	case slices.ContainsFunc(inputs, func(input string) bool { other, _ := os.Stat(input); return os.SameFile(info, other) }):
		return fmt.Errorf("-o %s would overwrite an input: name another file", path)
	case os.SameFile(info, stdout):
		return write(os.Stdout)
	case !info.Mode().IsRegular(): // a device or a pipe must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return outputError(path, err)
		}
		return errors.Join(write(file), file.Close())
	default:
		if err := checkReplaceable(path, info); err != nil {
			return err
		}
	}
	file, err := newReplacement(linkTarget(path), info, private.Of(path, inputs...))
	if err != nil {
		return outputError(path, err)
	}
	defer func() { _ = file.Cleanup() }()
	if err := write(file); err != nil {
		return err
	}
	return outputError(path, file.CloseAtomicallyReplace())
}

// outputError names the file that the user gave, and not a temporary one.
func outputError(path string, err error) error {
	if pathError := (*fs.PathError)(nil); errors.As(err, &pathError) {
		err = pathError.Err
	}
	if err != nil {
		return fmt.Errorf("-o %s: %w", path, err)
	}
	return nil
}

func checkReplaceable(path string, info fs.FileInfo) error {
	if info.Mode()&0o200 == 0 {
		return fmt.Errorf("-o %s is read-only: remove it, or name another file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return outputError(path, err)
	}
	defer func() { _ = file.Close() }()
	if info.Size() > 0 && !align.IsOutput(file) {
		return fmt.Errorf("-o %s holds something that align did not write: remove it, or name another file", path)
	}
	return nil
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

// newReplacement has the mode and owners of the old file, if there is one, less what is denied.
func newReplacement(path string, old fs.FileInfo, denied private.Denied) (*renameio.PendingFile, error) {
	dir, _ := filepath.Split(path)
	dir, err := filepath.EvalSymlinks(dir + ".")
	if err != nil {
		return nil, err
	}
	if old == nil {
		return renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o666&^fs.FileMode(denied)))
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir))
	if err != nil {
		return nil, err
	}
	mode, owners := old.Mode().Perm()&^fs.FileMode(denied), old.Sys().(*syscall.Stat_t)
	if file.Chown(int(owners.Uid), int(owners.Gid)) != nil && file.Chown(-1, int(owners.Gid)) != nil {
		mode &^= 0o070 // they were another group's
	}
	if err := file.Chmod(mode); err != nil {
		return nil, errors.Join(err, file.Cleanup())
	}
	return file, nil
}
