package run

import (
	"time"
)

// EventsFile has a line for each Event. Unlike metrics.jsonl, a rollback leaves it whole.
const EventsFile = "events.jsonl"

// The kinds of Event.
const (
	EventFault      = "fault"
	EventRecovery   = "recovery"
	EventCheckpoint = "checkpoint"
	EventNode       = "node"
	EventControl    = "control"
	EventNotice     = "notice"
)

// An Event is something that happened to a run.
type Event struct {
	Time time.Time `json:"time"`
	Step int64     `json:"step"`
	Term int64     `json:"term"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
}

// LogEvent appends an event. A crash may leave half a line, which readers pass over.
func (t *Term) LogEvent(event Event) error { return t.appendLine(EventsFile, event) }
