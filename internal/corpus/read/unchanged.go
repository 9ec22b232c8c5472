package read

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

var errChanged = errors.New("it changed while it was read: wait until it is whole, and give the command again")

// unchanged ends with an error, in place of EOF, if a file is no longer as it was found.
type unchanged struct {
	file  *os.File
	found fs.FileInfo
}

// watch holds a regular file to what was found, or to what it is now if that is nil.
func watch(f *os.File, found fs.FileInfo) io.ReadCloser {
	if found == nil {
		found, _ = f.Stat()
	}
	if found == nil || !found.Mode().IsRegular() {
		return f
	}
	return unchanged{f, found}
}

func (u unchanged) Read(p []byte) (int, error) {
	n, err := u.file.Read(p)
	if errors.Is(err, io.EOF) && hasChanged(u.file, u.found) {
		err = errChanged
	}
	return n, err
}

func hasChanged(f *os.File, found fs.FileInfo) bool {
	now, err := f.Stat()
	return err != nil || now.Size() != found.Size() || !now.ModTime().Equal(found.ModTime())
}

func (u unchanged) Close() error { return u.file.Close() }
