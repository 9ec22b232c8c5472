package read

import (
	"bytes"
	"io"
)

// endsLinesWithCR reports whether the start of a text has more lone CRs than LFs.
func endsLinesWithCR(head []byte) bool {
	lone := 0
	for line := range bytes.Lines(head) {
		if text, ended := bytes.CutSuffix(line, []byte("\n")); ended {
			line = bytes.TrimRight(text, "\r")
		}
		lone += bytes.Count(line, []byte("\r"))
	}
	return lone > bytes.Count(head, []byte("\n"))
}

// withLF returns a text with LF for its line ends, if they are CR. It reads no further than the first LF to tell, so
// it never waits for a terminal.
func withLF(in io.Reader) io.Reader {
	head, size := make([]byte, headBytes), 0
	for ended := false; !ended && size < len(head); {
		n, err := in.Read(head[size:])
		ended, size = err != nil || bytes.IndexByte(head[size:size+n], '\n') >= 0, size+n
		if err != nil {
			in = failedReader{err} // a terminal would not say it again
		}
	}
	if in = io.MultiReader(bytes.NewReader(head[:size]), in); endsLinesWithCR(head[:size]) {
		return &crToLF{in: in}
	}
	return in
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// crToLF turns CR and CRLF into LF.
type crToLF struct {
	in      io.Reader
	afterCR bool
}

func (r *crToLF) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	out := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			out = append(out, '\n')
		case b != '\n' || !r.afterCR:
			out = append(out, b)
		}
		r.afterCR = b == '\r'
	}
	return len(out), err
}
