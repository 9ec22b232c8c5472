package run

import (
	"encoding/json"
	"errors"
	"os"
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
func (t *Term) LogEvent(event Event) error {
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return t.write(func(f *fence) error {
		file, err := f.Open(f.Path(EventsFile), os.O_APPEND|os.O_CREATE, 0)
		if err != nil {
			return err
		}
		_, err = file.Write(append(line, '\n'))
		return errors.Join(err, file.Close())
	})
}
