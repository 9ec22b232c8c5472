// Package train is training as a sched.Job: a state machine that goes from phase to phase, and
// returns the tasks, calls and ops of each. All I/O is in the ops, which have files named *_ops.go.
package train

import (
	"fmt"
	"slices"
	"time"

	"chorus/internal/model"
	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/internal/train/routing"
	"chorus/messages"
)

// A phase names what is under way.
type phase string

const (
	starting  phase = "starting"
	restoring phase = "restoring"
	placing   phase = "placing"
	loading   phase = "loading"
	// ready is between two steps or validations, where the job decides what comes next.
	ready phase = "ready"
	// copying ends the shared start.
	copying        phase = "copying"
	fittingRouters phase = "fitting the routers"

	// A step. Where several are under way, the job's phase is that of the oldest.
	feeding   phase = "feeding"
	scoring   phase = "scoring"
	balancing phase = "balancing"
	sampling  phase = "sampling"
	backward  phase = "computing gradients"
	saving    phase = "saving"
	updating  phase = "updating"

	// A validation.
	trainingGate   phase = "training the gate"
	snapshotting   phase = "taking a snapshot"
	averaging      phase = "averaging"
	scoringDev     phase = "scoring the development set"
	translatingDev phase = "translating the development set"
	scoringOld     phase = "scoring the old development set"
	translatingOld phase = "translating the old development set"
)

// after has the method that follows each phase but those of a step. It takes the phase's results, asks for the work of another, and returns that.
var after = map[phase]func(*Job) phase{
	starting:       (*Job).restore,
	restoring:      (*Job).place,
	placing:        (*Job).placed,
	loading:        (*Job).loadNext,
	ready:          (*Job).decide,
	copying:        (*Job).copied,
	fittingRouters: (*Job).decide,
	trainingGate:   (*Job).snapshot,
	snapshotting:   (*Job).nextCandidate,
	averaging:      (*Job).averaged,
	scoringDev:     (*Job).scoredDev,
	translatingDev: (*Job).translatedDev,
	scoringOld:     (*Job).scoredOld,
	translatingOld: (*Job).translatedOld,
}

func (j *Job) safety() sched.Safety {
	switch p := j.phase; {
	case p == starting, p == restoring, p == placing, p == loading:
		return sched.Loading
	case p == ready:
		return sched.Settled
	case p == copying, slices.ContainsFunc(j.rounds, (*round).updating):
		return sched.Changing
	}
	return sched.Working
}

// A Job trains a run.
type Job struct {
	*Plan
	order    routing.Order
	strategy routing.Strategy
	// plannedEnd is LastStep.
	plannedEnd int64

	state
}

// state is what Restart forgets.
type state struct {
	phase phase
	// now, settle and work are those of the Advance at hand.
	now    time.Time
	settle bool
	work   sched.Work

	progress  run.Progress
	controls  run.Controls
	placement *sched.Placement
	// The shards load a backup or a checkpoint, and loaded counts the components that have.
	backup     *run.Backup
	checkpoint *run.Checkpoint
	loaded     int
	// longestSource covers what a model that is fine-tuned learnt from before.
	longestSource int
	restoredStep  int64
	// asked is the newest checkpoint that was left to the background.
	lastSave, asked lastSave

	// rounds are those that are under way, oldest first, and lastRecord is of the step before.
	rounds         []*round
	stopwatch      stopwatch
	lastRecord     run.TrainingRecord
	lastRoundSteps int
	lull           sched.Lull
	ahead          map[int64]*earlyCalls // of coming steps
	validation     *validation

	nonFinite       []int  // gradients in a row, for each component
	assignerWarning string // the last that was passed on
	slowNetwork     int    // steps whose traffic outlasted their compute
}

// NewJob returns the job that trains by the plan.
func (p *Plan) NewJob() sched.Job {
	return &Job{Plan: p, order: p.Order(), strategy: p.Strategy(), plannedEnd: p.LastStep()}
}

// Restart goes back to the newest checkpoint.
func (j *Job) Restart() {
	j.state = state{phase: starting, nonFinite: make([]int, j.Settings.Components), ahead: map[int64]*earlyCalls{}}
}

// Close closes the checkpoint that is being loaded.
func (j *Job) Close() {
	if j.checkpoint != nil {
		j.checkpoint.Close()
		j.checkpoint = nil
	}
}

// Status names the phase.
func (j *Job) Status() sched.Status {
	status := sched.Status{Phase: string(j.phase), Safety: j.safety(), Step: j.progress.Step, Done: j.progress.Step, Saved: j.lastSave.exists}
	if len(j.rounds) > 0 || !j.paused() {
		status.Lull = j.lull
	}
	return status
}

// Advance moves on by one phase.
func (j *Job) Advance(now time.Time, settle bool) sched.Work {
	if j.now, j.settle, j.work = now, settle, (sched.Work{}); len(j.rounds) > 0 {
		j.phase = j.takeRounds()
		return j.work
	}
	j.phase = after[j.phase](j)
	for _, t := range j.work.Tasks {
		j.work.Await = append(j.work.Await, t)
	}
	return j.work
}

// decide chooses what follows a step or a validation.
func (j *Job) decide() phase {
	s, p := j.Settings, &j.progress
	sharing := len(p.Updates) < s.Components
	switch {
	case !sharing && j.strategy.Needs().Routers && p.Gate == nil:
		j.do(fitRouters{j.Plan, &p.Gate})
		return fittingRouters
	case p.Step%s.ValidateEvery == 0 && (p.Step > p.ValidatedStep || (s.Origin() != "" && len(p.Snapshots) == 0)):
		return j.validate(messages.Finished_REASON_UNSPECIFIED)
	case j.complete():
		return j.finish(messages.Finished_REASON_COMPLETE)
	case !sharing && j.stalled():
		return j.finish(messages.Finished_REASON_NO_IMPROVEMENT)
	case j.outOfTime():
		return j.finish(messages.Finished_REASON_OUT_OF_TIME)
	case j.paused():
		j.work.Sleep = true
		return ready
	case sharing && p.Step >= s.SharedSteps:
		return j.copyShared()
	}
	return j.beginRounds()
}

func (j *Job) complete() bool { return j.lastStep() > 0 && j.progress.Step >= j.lastStep() }

func (j *Job) pastDeadline() bool { return !j.Deadline.IsZero() && !j.now.Before(j.Deadline) }

// outOfTime waits for one step, so that an invocation always gets somewhere.
func (j *Job) outOfTime() bool {
	return j.pastDeadline() && (j.progress.Step > j.restoredStep || (j.paused() && j.progress.Step > 0))
}

// finish saves the run, and validates it unless that has just been done.
func (j *Job) finish(reason messages.Finished_Reason) phase {
	if j.do(j.Save()...); j.progress.ValidatedStep != j.progress.Step || j.progress.Best == nil {
		return j.validate(reason)
	}
	return j.end(reason, j.progress.Best)
}

// end publishes the best model.
func (j *Job) end(reason messages.Finished_Reason, best *model.Candidate) phase {
	switch {
	case reason == messages.Finished_REASON_COMPLETE && !j.complete(): // an operator has moved the end meanwhile
	case best == nil:
		j.work.Err = fmt.Errorf("after step %d the model gives the development set no finite perplexity: go on with a lower --learning-rate and more --steps", j.progress.Step)
	default:
		j.do(publishModel{j.describe(), *best, j.Plan})
		j.work.End = reason
	}
	return ready
}

// describe describes the weights that the shards hold now.
func (j *Job) describe() model.Description {
	return model.Description{
		Shape: j.Model.Shape, Vocabularies: j.Data.Vocabularies, Components: len(j.progress.Updates), Strategy: j.Settings.Strategy,
		LongestSource: j.longestSource, Gate: j.progress.Gate, Step: j.progress.Step, Mix: string(mixes[0]),
	}
}
