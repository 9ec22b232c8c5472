package corpus

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"chorus/internal/private"
)

const (
	// rejectsName is the tape that collects the lines of Options.Rejects.
	rejectsName   = "rejects"
	rejectsHeader = "file\tline\treason\ttext\n"
)

// appendReject appends one line: the file, the line, the reason, and then the sides or the cells of the row.
func appendReject(out []byte, name string, r *row) []byte {
	out = append(appendCell(out, name), '\t')
	out = append(strconv.AppendInt(out, r.Line, 10), '\t')
	out = append(out, r.reason...)
	if r.Source != "" && r.Target != "" {
		return append(appendCell(append(appendCell(append(out, '\t'), r.Source), '\t'), r.Target), '\n')
	}
	for cell := range strings.SplitSeq(r.Source+r.Target, "\t") {
		out = appendCell(append(out, '\t'), cell)
	}
	return append(out, '\n')
}

// appendCell escapes with a backslash whatever a terminal or a spreadsheet would act on, and invalid bytes.
func appendCell(out []byte, text string) []byte {
	if start := strings.TrimLeft(text, " "); start != "" && strings.ContainsAny(start[:1], `=+-@"`) {
		out = append(out, '\\')
	}
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\\' || !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.Quote(text[:size])
			out = append(out, quoted[1:len(quoted)-1]...)
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// checkRejects refuses, before any work, a place that cannot be written or holds something other than earlier rejects.
func (o Options) checkRejects(dir string) error {
	if o.Rejects == "" {
		return nil
	}
	refuse := func(why string) error { return fmt.Errorf("--rejects %s %s: name another file", o.Rejects, why) }
	parent := filepath.Dir(o.Rejects)
	for _, path := range o.Paths() {
		switch {
		case sameFile(path, o.Rejects), path == "-" && sameFile("/dev/stdin", o.Rejects):
			return refuse("is an input")
		case isBelow(parent, path):
			return refuse("is in a folder of inputs, and would be read as one")
		}
	}
	if sameFile(dir, parent) || sameFile(dir, o.Rejects) {
		return refuse("must lie outside the prepared data")
	}
	info, err := os.Stat(o.Rejects)
	switch {
	case o.Rejects == "-":
		return refuse("would not be stdout, which is /dev/stdout")
	case errors.Is(err, fs.ErrNotExist):
		err = unix.Access(parent, unix.W_OK)
	case err != nil:
	case info.IsDir():
		return refuse("is a folder")
	case info.Mode().IsRegular() && info.Size() > 0 && !holdsRejects(o.Rejects):
		return refuse("exists and holds something else")
	default:
		err = unix.Access(o.Rejects, unix.W_OK)
	}
	if err != nil {
		return refuse(fmt.Sprintf("cannot be written (%v)", err))
	}
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	if firstErr == nil && secondErr == nil {
		return os.SameFile(first, second)
	}
	a, firstErr = filepath.Abs(a)
	b, secondErr = filepath.Abs(b)
	return firstErr == nil && secondErr == nil && a == b
}

// isBelow reports whether a folder is root, or is searched as a part of it.
func isBelow(dir, root string) bool {
	dir, err := filepath.Abs(dir)
	for ; err == nil && !sameFile(dir, root); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) || strings.HasPrefix(filepath.Base(dir), ".") {
			return false
		}
	}
	return err == nil
}

func holdsRejects(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a pipe would wait
	}
	head := make([]byte, len(rejectsHeader))
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	_, err = io.ReadFull(file, head)
	return errors.Join(err, file.Close()) == nil && string(head) == rejectsHeader
}

func (p *preparation) writeRejects(denied private.Denied) error {
	if p.Rejects == "" {
		return nil
	}
	file, err := denied.OpenFile(p.Rejects, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err == nil {
		_, err = io.Copy(file, io.MultiReader(strings.NewReader(rejectsHeader), p.tape(rejectsName).reader(0)))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	return nil
}
