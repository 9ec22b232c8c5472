package actors

import (
	"encoding/json"
	"strings"

	"chorus/internal/step"
	"chorus/messages"
)

// A publisher is the Observer that tells every client.
type publisher struct {
	agent *Agent
	run   string
}

func (p publisher) publish(event *messages.Event) {
	p.agent.Send(messages.EveryClient, p.run, &messages.Envelope{Body: &messages.Envelope_Event{Event: event}})
}

func (p publisher) Stepped(record step.TrainingRecord) {
	text, _ := json.Marshal(record) // it has just been logged as JSON
	p.publish(&messages.Event{What: &messages.Event_Step{Step: text}})
}

func (p publisher) Validated(record step.ValidationRecord) {
	text, _ := json.Marshal(record)
	p.publish(&messages.Event{What: &messages.Event_Validation{Validation: text}})
}

func (p publisher) Notice(text string) {
	p.agent.log.Print(text)
	p.publish(&messages.Event{What: &messages.Event_Notice{Notice: strings.ToValidUTF8(text, "?")}})
}

func (p publisher) Translated(sentences int64) {
	p.publish(&messages.Event{What: &messages.Event_Translated{Translated: sentences}})
}

// observe passes an event on to an observer. One with a Translated method also hears how
// many sentences of a corpus have been translated.
func observe(event *messages.Event, observer step.Observer) {
	switch what := event.What.(type) {
	case *messages.Event_Step:
		if record := (step.TrainingRecord{}); json.Unmarshal(what.Step, &record) == nil {
			observer.Stepped(record)
		}
	case *messages.Event_Validation:
		if record := (step.ValidationRecord{}); json.Unmarshal(what.Validation, &record) == nil {
			observer.Validated(record)
		}
	case *messages.Event_Notice:
		observer.Notice(what.Notice)
	case *messages.Event_Translated:
		if generating, ok := observer.(interface{ Translated(sentences int64) }); ok {
			generating.Translated(what.Translated)
		}
	}
}
