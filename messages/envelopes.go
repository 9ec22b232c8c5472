package messages

import "strings"

// Envelope wraps the message, with no address yet.
func (f *Finished) Envelope() *Envelope { return &Envelope{Body: &Envelope_Finished{Finished: f}} }

// Envelope wraps the message, with no address yet.
func (p *Probe) Envelope() *Envelope { return &Envelope{Body: &Envelope_Probe{Probe: p}} }

// Envelope wraps the message, with no address yet.
func (s *Stop) Envelope() *Envelope { return &Envelope{Body: &Envelope_Stop{Stop: s}} }

const reasonPrefix = "REASON_"

// Ending is the reason as a status and submission.json spell it, such as "complete".
func (f *Finished) Ending() string {
	return strings.ToLower(strings.TrimPrefix(f.Reason.String(), reasonPrefix))
}

// ParseEnding undoes Ending.
func ParseEnding(ending string) Finished_Reason {
	return Finished_Reason(Finished_Reason_value[reasonPrefix+strings.ToUpper(ending)])
}
