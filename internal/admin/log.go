package admin

import (
	"slices"
	"strings"
	"sync"
	"time"

	"chorus/messages"
)

const (
	maxLogLines = 1000
	maxLineSize = 1000
	// maxLogBytes is what one node sends for one request.
	maxLogBytes = 128 << 10
)

// A Log keeps a node's newest lines for the admin service.
type Log struct {
	write func(string)

	mutex sync.Mutex
	lines []*messages.Logged
}

// NewLog passes each line on to write.
func NewLog(write func(string)) *Log { return &Log{write: write} }

// Print adds a line.
func (l *Log) Print(text string) {
	line := &messages.Logged{UnixNanoseconds: time.Now().UnixNano(), Text: shorten(text)}
	l.mutex.Lock()
	l.lines = append(newest(l.lines, maxLogLines-1), line)
	l.mutex.Unlock()
	l.write(text)
}

// Tail returns at most so many of the newest lines, and no more than maxLogBytes of text.
func (l *Log) Tail(lines int) []*messages.Logged {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	tail, size := newest(l.lines, lines), maxLogBytes
	for i, line := range slices.Backward(tail) {
		if size -= len(line.Text); size < 0 {
			return slices.Clone(tail[i+1:])
		}
	}
	return slices.Clone(tail)
}

func newest[T any](list []T, count int) []T { return list[max(0, len(list)-max(0, count)):] }

func shorten(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxLineSize)], "?"))
}
