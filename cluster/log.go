package cluster

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	quietPeriod = 30 * time.Second
	maxTopics   = 64
)

// A logger passes on lines one at a time, and none once the node has closed.
type logger struct {
	mu     sync.Mutex
	write  func(string)
	recent map[string]time.Time
}

func (l *logger) printf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.write != nil {
		l.write(fmt.Sprintf(format, args...))
	}
}

// seldom logs a topic at most once in quietPeriod, and at most maxTopics topics in that time.
func (l *logger) seldom(topic, format string, args ...any) {
	l.mu.Lock()
	maps.DeleteFunc(l.recent, func(_ string, at time.Time) bool { return time.Since(at) > quietPeriod })
	_, repeated := l.recent[topic]
	due := !repeated && len(l.recent) < maxTopics
	if due {
		l.recent[topic] = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.printf(format, args...)
	}
}

func (l *logger) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write = nil
}
