package step

import (
	"fmt"

	"chorus/internal/run"
	"chorus/messages"
)

// The bounds of what an operator may set.
const (
	maxRateScale = 1e3
	maxLastStep  = 1e10
)

// record adds to the run's timeline. That is only for people, so a failure costs no
// step: if it is the disk's, the next checkpoint will say so.
func (c *coordinator) record(kind, text string) {
	_ = c.job.Term.LogEvent(run.Event{Time: c.job.Now(), Step: c.progress.Step, Term: c.job.Term.Number(), Kind: kind, Text: text})
}

// note records an event, and tells whoever follows the run.
func (c *coordinator) note(kind, text string) {
	c.record(kind, text)
	c.job.Observer.Notice(text)
}

func (c *coordinator) paused() bool { return c.controls.Paused != "" && c.controls.Paused == c.job.ID }

func (c *coordinator) lastStep() int64 {
	if c.controls.LastStep > 0 {
		return c.controls.LastStep
	}
	return c.job.LastStep()
}

// control carries out an operator's request, and answers it.
func (c *coordinator) control(in *messages.Envelope) error {
	if c.job.Teaching != nil {
		c.answerControl(in, 0, "the teacher is still translating, which can only be stopped")
		return nil
	}
	// The first step whose update has not gone out. No checkpoint has reached it.
	next := c.progress.Step + 1
	if c.phase == updating {
		next++
	}
	changed, text := c.controls, ""
	switch what := in.GetControl().What.(type) {
	case *messages.Control_Checkpoint:
		// It waits for the end of the step, or of a validation, whose snapshot it would prune.
		if c.wantCheckpoint = append(c.wantCheckpoint, in); c.phase == restoring {
			return c.checkpointOnRequest()
		}
		return c.wake()
	case *messages.Control_Paused:
		if changed.Paused, text = "", "resumed"; what.Paused {
			changed.Paused, text = c.job.ID, "paused"
		}
	case *messages.Control_RateScale:
		if !(what.RateScale > 0 && what.RateScale <= maxRateScale) {
			c.answerControl(in, 0, fmt.Sprintf("the rate's scale is %g but must be above 0 and at most %g", what.RateScale, maxRateScale))
			return nil
		}
		changed = changed.WithRateScale(run.RateScale{From: next, Scale: what.RateScale})
		text = fmt.Sprintf("from step %d the learning rate is scaled by %g", next, what.RateScale)
	case *messages.Control_LastStep:
		if changed.LastStep = what.LastStep; what.LastStep != c.controls.LastStep && what.LastStep != 0 && (what.LastStep < next || what.LastStep > maxLastStep) {
			c.answerControl(in, 0, fmt.Sprintf("the last step must be from %d, the run's next, to %g", next, maxLastStep))
			return nil
		}
		if text = fmt.Sprintf("the run ends at step %d", what.LastStep); what.LastStep == 0 {
			text = "the run ends as its settings say"
		}
	}
	if !changed.Equal(c.controls) {
		if err := c.job.Term.WriteControls(changed); err != nil {
			c.answerControl(in, 0, err.Error()) // the run itself can go on
			return nil
		}
		c.controls = changed
		c.note(run.EventControl, text)
	}
	c.answerControl(in, next, "")
	return c.wake()
}

func (c *coordinator) answerControl(in *messages.Envelope, step int64, refusal string) {
	controlled := &messages.Envelope_Controlled{Controlled: &messages.Controlled{Step: step, Error: refusal}}
	c.answers = append(c.answers, answer(in, &messages.Envelope{Body: controlled})...)
}

// checkpointOnRequest saves for those who wait. A run that is restoring is saved already.
func (c *coordinator) checkpointOnRequest() error {
	if len(c.wantCheckpoint) == 0 {
		return nil
	}
	if c.phase == whole {
		if err := c.checkpoint(); err != nil {
			return err
		}
	}
	c.answerCheckpoints()
	return nil
}

func (c *coordinator) answerCheckpoints() {
	refusal := ""
	if !c.checkpoints.saved {
		refusal = "the run has not begun, so there is nothing to save yet"
	}
	for _, request := range c.wantCheckpoint {
		c.answerControl(request, c.progress.Step, refusal)
	}
	c.wantCheckpoint = nil
}

// wake lets a paused run see whether it has something to do.
func (c *coordinator) wake() error {
	if !c.idle {
		return nil
	}
	return c.next()
}
