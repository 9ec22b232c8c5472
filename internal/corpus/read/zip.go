package read

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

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
		switch l := (location{path: path + "/" + name}); {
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
