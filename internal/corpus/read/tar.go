package read

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
)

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
		found := location{path: l.path + "/" + path.Clean(header.Name), entry: &entry{archive: l.path, format: "tar"}}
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
