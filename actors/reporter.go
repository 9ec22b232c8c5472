package actors

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"sync"

	"chorus/internal/run"
	"chorus/internal/step"
	"chorus/internal/tensorboard"
	"chorus/messages"
)

// A reporter watches a leader's coordinator, and so knows the run's status however
// busy that is.
type reporter struct {
	step.Observer
	leader *leader
	job    *step.Job

	// These are the coordinator's goroutine's alone.
	pace       *Pace
	status     messages.Status
	curves     *tensorboard.Writer
	curvesTerm int64
	// stepping is set from a step's first call to its end, and restoring from a new term to its first work.
	stepping, restoring bool

	mutex   sync.Mutex
	current messages.Status
}

// newReporter puts itself between the job and its observer.
func newReporter(l *leader, job *step.Job) *reporter {
	r := &reporter{Observer: job.Observer, leader: l, job: job, pace: NewPace(job), status: describe(job, l.dir)}
	job.Observer = r
	r.pace.Steer(l.dir)
	r.followTerm()
	r.update()
	return r
}

// describe gives what stays the same in a run.
func describe(job *step.Job, dir string) messages.Status {
	return messages.Status{
		ID: job.ID, Run: dir, From: job.Data.Vocabularies.From, To: job.Data.Vocabularies.To,
		Strategy: job.Settings.Strategy, Components: job.Settings.Components,
	}
}

// followTerm takes a new term for a return to the newest checkpoint.
func (r *reporter) followTerm() {
	if term := r.job.Term.Number(); term != r.status.Term {
		saved, _ := run.CheckpointSteps(r.leader.dir) // the coordinator's next call has the step anyway
		r.status.Term, r.status.Step, r.stepping, r.restoring = term, slices.Max(append(saved, 0)), false, true
	}
}

// watched is a coordinator whose calls a reporter sees.
type watched struct {
	step.Role
	reporter *reporter
}

func (w watched) Handle(ctx context.Context, in *messages.Envelope) []*messages.Envelope {
	r, out := w.reporter, w.Role.Handle(ctx, in)
	r.followTerm()
	for _, call := range out {
		if call.GetControlled() == nil && call.GetFinished() == nil && call.Term == r.status.Term {
			r.status.Step = call.Step
		}
		if feed := call.GetFeed(); feed != nil {
			r.stepping, r.restoring = !feed.Development, false
		} else if call.GetTask() != nil { // a teaching has no feed
			r.restoring = false
		}
	}
	if changed := r.update(); changed || in.GetControl() != nil { // ahead of the answer, so that a status after it is right
		r.send()
	}
	return out
}

func (r *reporter) Stepped(record step.TrainingRecord) {
	r.pace.Stepped(record)
	r.status.Step, r.status.LearningRate, r.stepping = record.Step, float64(record.LearningRate), false
	if r.openCurves() {
		r.curves.Stepped(record)
	}
	r.Observer.Stepped(record)
}

func (r *reporter) Validated(record step.ValidationRecord) {
	if r.openCurves() {
		r.curves.Validated(record)
	}
	r.Observer.Validated(record)
}

// Notice follows each change of the controls.
func (r *reporter) Notice(text string) {
	r.pace.Steer(r.leader.dir)
	r.Observer.Notice(text)
}

// openCurves reports whether the term has a file for TensorBoard.
func (r *reporter) openCurves() bool {
	if term := r.job.Term.Number(); term != r.curvesTerm {
		r.closeCurves()
		var err error
		r.curvesTerm = term
		if r.curves, err = tensorboard.Open(r.leader.dir, term); err != nil {
			r.Observer.Notice("the run goes on with no curves for TensorBoard: " + err.Error())
		}
	}
	return r.curves != nil
}

func (r *reporter) closeCurves() {
	if r.curves != nil {
		r.curves.Close()
	}
	r.curves = nil
}

// update reports whether the state or the term has changed.
func (r *reporter) update() (changed bool) {
	s, p := r.status, r.pace
	switch {
	case p.controls.Paused == s.ID && !r.stepping:
		s.State = messages.StatePaused
	case r.restoring:
		s.State = messages.StateRecovering
	default:
		s.State = messages.StateRunning
	}
	s.LastStep, s.Epoch, s.RateScale = p.LastStep(), p.order.Epochs(s.Step), p.controls.RateScaleAt(s.Step+2)
	s.Loss, s.TokensPerSecond = ifFinite(p.Loss()), p.TokensPerSecond()
	if left, known := p.Left(s.Step); known {
		s.SecondsLeft = new(left.Seconds())
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	changed, r.current = s.State != r.current.State || s.Term != r.current.Term, s
	return changed
}

// send tells every node. It holds the lock, so that reports leave in their order.
func (r *reporter) send() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.current.Coordinator = r.leader.name
	r.leader.send(everyService, r.current.ID, reportOf(r.current))
}

// close follows the coordinator's end.
func (r *reporter) close() {
	r.closeCurves()
	r.send()
	r.leader.board.report(r.current) // its own node hears of the end before that message comes
}

func reportOf(status messages.Status) *messages.Envelope {
	text, _ := json.Marshal(status) // its numbers are finite
	return &messages.Envelope{Body: &messages.Envelope_Report{Report: &messages.Report{Status: text}}}
}

func ifFinite(value float64) *float64 {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return nil
	}
	return &value
}
