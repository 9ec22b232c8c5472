package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"chorus/internal/corpus/align"
	"chorus/internal/disk"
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
	var failed error // of the aligning itself, which is no fault of the output
	err = disk.WriteOutput(path, private.Of(path, inputs...), func(w io.Writer) error { failed = write(w); return failed })
	return cmp.Or(failed, outputError(path, err))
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
