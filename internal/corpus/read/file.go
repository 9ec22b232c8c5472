package read

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	stdin = "-"
	// headBytes is how much of a file can be seen before it is read.
	headBytes = 1 << 16
)

// location is a file, stdin, or an entry of an archive.
type location struct {
	path  string      // of an entry, the archive's path and its name: a label that is never opened
	found fs.FileInfo // as Find saw the file or the entry's archive, or nil
	entry *entry
}

func (l location) name() string {
	if l.path == stdin {
		return "stdin"
	}
	return printable(l.path)
}

func (l location) openRaw() (io.ReadCloser, error) {
	switch {
	case l.entry != nil:
		return l.entry.open()
	case l.path == stdin:
		// A read of stdin cannot be interrupted, but one of this pipe can.
		r, w := io.Pipe()
		go func(in io.Reader) {
			_, err := io.Copy(w, in)
			w.CloseWithError(err)
		}(watch(os.Stdin, nil))
		return r, nil
	}
	f, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	return watch(f, l.found), nil
}

// file is an open file, decompressed.
type file struct {
	*bufio.Reader
	name    string
	close   func()
	decoded bool // by a byte-order mark or --encoding, which overrule what the text says of itself
}

func open(ctx context.Context, l location) (*file, error) {
	raw, err := l.openRaw()
	if err != nil {
		return nil, err
	}
	stop := func() bool { return false }
	if l.entry == nil {
		stop = context.AfterFunc(ctx, func() { _ = raw.Close() }) // wakes a read that waits on a pipe
	}
	f := &file{name: l.name(), close: func() { stop(); _ = raw.Close() }}
	if f.Reader, err = decompress(ctx, raw, l); err != nil {
		f.close()
		return nil, f.failed(err)
	}
	return f, nil
}

func buffered(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, headBytes) }

// head returns the first bytes without taking them. An error shows again when they are read.
func (f *file) head() []byte {
	head, _ := f.Peek(headBytes)
	return head
}

// lookUpEncoding returns the encoding of a name. UTF-8 is left as it is, so that faults in it are counted.
func lookUpEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(name)
	if found == unicode.UTF8 {
		return encoding.Nop, nil
	}
	return found, err
}

// decode turns the file into UTF-8 with no byte-order mark, and with LF where its lines end with CR. given may be nil.
func (f *file) decode(given encoding.Encoding) {
	marked := hasPrefix(f.head(), byteOrderMark, "\xff\xfe", "\xfe\xff")
	if f.decoded = marked || given != nil; f.decoded {
		if given == nil || surelyUTF8(f.head()) {
			given = encoding.Nop
		}
		f.Reader = buffered(transform.NewReader(f.Reader, unicode.BOMOverride(given.NewDecoder())))
	}
	f.Reader = buffered(withLF(f.Reader, f.head()))
}

// surelyUTF8 reports whether the start of a file has too much valid UTF-8 above ASCII to be in another encoding.
func surelyUTF8(head []byte) bool {
	const enough = 16
	var valid, invalid int
	for _, r := range string(head) {
		valid += count(r >= utf8.RuneSelf && r != utf8.RuneError)
		invalid += count(r == utf8.RuneError)
	}
	// The last character may be cut, and a dirty file has a few bad bytes.
	return valid >= enough && invalid <= valid/enough
}

// readAll loads the file. tooLarge is the format of the error for one over the limit, with a %d for that in MiB.
func (f *file) readAll(limit int64, tooLarge string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf(tooLarge, limit>>20)
	}
	return data, err
}

// failed names the file in an error. It keeps nil.
func (f *file) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.name, err)
}

// printable quotes a name that would not reach a terminal as plain text.
func printable(name string) string {
	if strings.ToValidUTF8(name, "") != name || strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// listed joins some names from a file for an error.
func listed(names []string) string {
	const most = 12
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, printable(fmt.Sprintf("%.40s", name)))
	}
	if len(names) > most {
		shown = append(shown, "...")
	}
	return strings.Join(shown, ", ")
}

func hasPrefix(head []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) })
}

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
