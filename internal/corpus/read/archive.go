package read

import (
	"archive/tar"
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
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

const zipMagic = "PK\x03\x04"

// reopened is the path of a file that is opened for each read, so that a Corpus holds nothing that needs closing.
type reopened string

func (path reopened) ReadAt(p []byte, offset int64) (int, error) {
	f, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	return f.ReadAt(p, offset)
}

func startsWith(path, magic string) bool {
	head := make([]byte, len(magic))
	_, _ = reopened(path).ReadAt(head, 0)
	return string(head) == magic
}

// isZip reports whether a regular file is a zip archive, other than an office document.
func isZip(path string) bool {
	return startsWith(path, zipMagic) && !slices.Contains(officeExtensions, extension(path))
}

func listZip(path string) ([]location, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	contents, err := zip.NewReader(reopened(path), info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are only labels
		return nil, fmt.Errorf("%s: %w", printable(path), explainDamage("zip", err))
	}
	var entries []location
	var packed, unpacked float64
	for _, f := range contents.File {
		packed, unpacked = packed+float64(f.CompressedSize64), unpacked+float64(f.UncompressedSize64)
		name := strings.ReplaceAll(f.Name, `\`, "/")
		switch l := (location{path: path + "/" + name, found: info}); {
		case isHidden(name):
		case f.Mode()&os.ModeSymlink != 0:
			entries = append(entries, location{path: l.path, entry: &entry{}})
		case f.Mode().IsRegular():
			l.entry = &entry{
				archive: path, format: "zip", maxBytes: freeBytes/int64(len(contents.File)) + maxExpansion*int64(f.CompressedSize64),
				open: func() (io.ReadCloser, error) { return openZipEntry(l, f) },
			}
			entries = append(entries, l)
		}
	}
	// archive/zip holds an entry to its declared size. Entries that overlap add up to more than the file.
	if size := float64(info.Size()); packed > size || unpacked > freeBytes+maxExpansion*size {
		return nil, fmt.Errorf("%s: %w", printable(path), errExpansion)
	}
	return entries, nil
}

func openZipEntry(l location, f *zip.File) (io.ReadCloser, error) {
	const encryptedFlag = 1
	if f.Flags&encryptedFlag != 0 {
		return nil, fmt.Errorf("%s is encrypted: unpack the archive first", l.name())
	}
	r, err := f.Open()
	switch {
	case errors.Is(err, zip.ErrAlgorithm):
		return nil, fmt.Errorf("%s is packed by another method than deflate: unpack the archive first", l.name())
	case err != nil:
		return nil, fmt.Errorf("%s: %w", l.name(), explainDamage("zip", err))
	}
	return r, nil
}

func isTar(head []byte) bool {
	const magicAt = 257
	return hasPrefix(head[min(len(head), magicAt):], "ustar\x00", "ustar  \x00")
}

// listTar copies the wanted entries to a scratch file. A compressed archive can only be read from its start, and the
// two sides of a corpus are read together.
func listTar(ctx context.Context, l location, wanted func(path string) bool) (entries []location, isArchive bool, err error) {
	f, err := open(ctx, l)
	if err != nil {
		return nil, false, err
	}
	defer f.close()
	if !isTar(f.head()) {
		return nil, false, nil
	}
	scratch, err := scratchFile()
	if err != nil {
		return nil, true, f.failed(explainScratch(err))
	}
	var end int64
	copied, left := map[string]*entry{}, freeBytes+maxExpansion*l.found.Size()
	for contents := tar.NewReader(f); ; {
		header, err := contents.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is damage
			break
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // names are only labels
			return nil, true, f.failed(explainTar(err))
		}
		isLink := header.Typeflag == tar.TypeLink || header.Typeflag == tar.TypeSymlink
		if header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeGNUSparse && !isLink || isHidden(header.Name) {
			continue
		}
		found := location{path: l.path + "/" + path.Clean(header.Name), found: l.found, entry: &entry{archive: l.path, format: "tar"}}
		if isLink {
			// tar stores a file once, and its other names as hard links.
			if first := copied[path.Clean(header.Linkname)]; first != nil && header.Typeflag == tar.TypeLink {
				if found.entry, left = first, left-first.maxBytes/maxExpansion; left < 0 {
					return nil, true, f.failed(errExpansion)
				}
			}
			entries = append(entries, found)
			continue
		}
		var size int64
		if len(entries) == 0 || wanted(found.path) { // an only entry is read whatever its name
			if left -= header.Size; left < 0 {
				return nil, true, f.failed(errExpansion)
			}
			copied[path.Clean(header.Name)] = found.entry
			if size, err = io.Copy(scratch, contents); err != nil {
				return nil, true, f.failed(explainTar(err))
			}
		}
		start := end
		end += size
		found.entry.maxBytes = maxExpansion * size
		found.entry.open = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(scratch, start, size)), nil }
		entries = append(entries, found)
	}
	_, err = io.Copy(io.Discard, f) // the compression's checksum comes last
	return entries, true, f.failed(err)
}

func explainTar(err error) error {
	var failure *fs.PathError
	switch {
	case errors.As(err, &failure) && failure.Op == "write":
		return explainScratch(err)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, tar.ErrHeader):
		return explainDamage("tar", err)
	}
	return err
}

func explainScratch(err error) error {
	return fmt.Errorf("it cannot be unpacked into a temporary file (%w): set TMPDIR to a folder with room", err)
}
