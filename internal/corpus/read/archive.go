package read

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
)

// entry is a file inside a zip or tar archive.
type entry struct {
	archive, format string                        // the archive's path, and its kind
	maxBytes        int64                         // that it may hold if it is compressed once more
	open            func() (io.ReadCloser, error) // nil for a link that is not followed
}

func (l location) isDeadLink() bool { return l.entry != nil && l.entry.open == nil }

var archiveExtensions = []string{".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"}

// listArchive returns the files of an archive by name, in whatever folder, but not hidden ones. It returns false for a
// regular file that is no archive.
func (input Input) listArchive(ctx context.Context, l location) (entries []location, isArchive bool, err error) {
	if isZip(l.path) {
		entries, err = listZip(l.path)
		isArchive = true
	} else if formatOfName(l.path) == unknownFormat {
		entries, isArchive, err = listTar(ctx, l, input.mayRead)
	}
	slices.SortStableFunc(entries, func(a, b location) int { return strings.Compare(a.path, b.path) })
	return entries, isArchive, err
}

// isHidden reports whether an entry, or a folder above it, has a name that begins with a dot.
func isHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") && part != "." && part != ".."
	})
}

// scratchFile returns a file that only this process can reach, and that is gone once it is closed or collected.
func scratchFile() (*os.File, error) {
	f, err := os.CreateTemp("", "chorus-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
