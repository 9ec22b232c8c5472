package read

import "strings"

// A file's layout is judged from this many lines, or from fewer if they reach this size.
const (
	windowLines = 1000
	windowBytes = 4 << 20
)

// lookahead lets a reader see lines before it takes them.
type lookahead struct {
	lines *Lines
	fail  func(error)
	queue []string
	bytes int // in the queue
}

// lines returns the file's lines. If an error ends them, fail is told.
func (f *file) lines(fail func(error)) *lookahead {
	f.head() // so that the line ends are judged from all of it, even in a pipe
	return &lookahead{lines: NewLines(f.Reader, MaxLineBytes), fail: func(err error) { fail(f.failed(err)) }}
}

func (l *lookahead) read() (string, bool) {
	line, ok := l.lines.Next()
	if !ok && l.lines.Err() != nil {
		l.fail(l.lines.Err())
	}
	return line, ok
}

// number returns that of the last line taken.
func (l *lookahead) number() int64 { return l.lines.Number() - int64(len(l.queue)) }

// window returns the coming lines without taking them.
func (l *lookahead) window() []string {
	for len(l.queue) < windowLines && l.bytes < windowBytes {
		line, ok := l.read()
		if !ok {
			break
		}
		l.queue, l.bytes = append(l.queue, line), l.bytes+len(line)
	}
	return l.queue
}

func (l *lookahead) next() (string, bool) {
	if len(l.queue) == 0 {
		return l.read()
	}
	line := l.queue[0]
	l.queue, l.bytes = l.queue[1:], l.bytes-len(line)
	return line, true
}

// skipEmpty drops the first lines while they hold only white space and padding, lest they use up the window.
func (l *lookahead) skipEmpty(padding string, out *collector) {
	for lines := l.window(); len(lines) > 0 && strings.Trim(trim(lines[0]), padding) == ""; lines = l.window() {
		l.next()
		out.drop(EmptyRow, 1)
	}
}
