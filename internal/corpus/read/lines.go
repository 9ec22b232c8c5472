package read

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the limit on the length of a line in a corpus, without its line end.
const MaxLineBytes = 1 << 20

const (
	byteOrderMark = "\ufeff"
	bufferBytes   = 1 << 20
)

// Lines splits text at LF and CRLF, and at CR too if its first lines mostly end so. It drops one leading byte-order
// mark; any other CR, NUL, U+2028 or invalid UTF-8 stays inside its line. A last line needs no end.
type Lines struct {
	in     *bufio.Reader
	limit  int
	number int64
	err    error // io.EOF at the end
}

// NewLines returns the lines of r, of up to limit bytes each, which is a whole number of MiB. The text is UTF-8 unless a
// byte-order mark says UTF-16. It never waits for more input than the line that it is asked for, if that ends
// with LF.
func NewLines(r io.Reader, limit int) *Lines {
	return &Lines{in: bufio.NewReaderSize(r, headBytes), limit: limit}
}

// Next returns the next line, or false at the end of the input or after an error.
func (l *Lines) Next() (string, bool) {
	if l.err != nil {
		return "", false
	}
	if l.number == 0 {
		l.begin()
	}
	line := l.readLine()
	if l.number == 0 {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	if l.err == nil {
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
	}
	switch {
	case len(line) > l.limit:
		l.err = fmt.Errorf("line %s is longer than the limit of %d MiB: put one sentence on a line",
			withCommas(l.number+1), l.limit>>20)
		return "", false
	case l.Err() != nil, l.err != nil && len(line) == 0:
		return "", false
	}
	l.number++
	return string(line), true
}

// begin keeps text that is not UTF-16 from the decoder, which would wait for three bytes of a short line from a terminal.
func (l *Lines) begin() {
	var in io.Reader = l.in
	var head []byte
	if head, l.err = l.in.Peek(1); l.err == nil && head[0] >= 0xFE {
		in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	}
	if l.err == nil {
		l.in = bufio.NewReaderSize(withLF(in), bufferBytes)
	}
}

// readLine reads up to an LF, or until the line is surely too long.
func (l *Lines) readLine() (line []byte) {
	for more := l.err == nil; more; more = errors.Is(l.err, bufio.ErrBufferFull) && len(line) <= l.limit+len(byteOrderMark+"\r") {
		var part []byte
		if part, l.err = l.in.ReadSlice('\n'); line == nil && l.err == nil {
			return part
		}
		line = append(line, part...)
	}
	return line
}

// Number returns the number of the line that Next last returned, counting from 1.
func (l *Lines) Number() int64 { return l.number }

// Err returns what stopped Next, or nil if that was the end of the input.
func (l *Lines) Err() error {
	if errors.Is(l.err, io.EOF) {
		return nil
	}
	return l.err
}
