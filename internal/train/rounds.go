package train

import (
	"slices"
	"time"

	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/internal/train/routing"
)

// This file keeps several rounds under way, so that a component which needs nothing from the others does not wait
// for them, nor a GPU for the host. How far it gets ahead goes by the clock, and changes no weight.

// A stop, a backup and a validation need all components at one step. So none leads by more than
// the slowest can make up in so many seconds, or than fits in memory.
const (
	leadSeconds = 6
	leadSteps   = 1000
	leadTokens  = 1 << 24
)

// A round is the steps that lead to one update of each component: one, unless they are local.
type round struct {
	steps []*step
	// phase is that of its first step without batches, if there is one.
	phase phase
	// updates has one for each component whose tasks are out.
	updates []*sched.Update
	// inStep has every component wait for the others before its update.
	inStep bool
	// made says that only the norms of its updates are still to come.
	made bool
	// readAhead says that the pairs of the next have been asked for.
	readAhead bool
}

// end counts the steps that have been taken after it.
func (r *round) end() int64 { return r.steps[len(r.steps)-1].before + 1 }

func (r *round) all(holds func(*sched.Update) bool) bool {
	return !slices.ContainsFunc(r.updates, func(u *sched.Update) bool { return u == nil || !holds(u) })
}

func computed(u *sched.Update) bool { return !slices.ContainsFunc(u.Tasks, isOpen) }

func sent(u *sched.Update) bool { return u != nil && u.Message != nil }

// updating reports whether any component may have left the state that the round began with.
func (r *round) updating() bool { return slices.ContainsFunc(r.updates, sent) }

// beginRounds begins with one that all components take together, in which a checkpoint can be saved.
func (j *Job) beginRounds() phase {
	j.stopwatch = stopwatch{last: j.now}
	j.beginRound(j.progress.Step)
	return feeding
}

func (j *Job) beginRound(before int64) {
	r := &round{phase: feeding, updates: make([]*sched.Update, len(j.progress.Updates)), inStep: len(j.rounds) == 0}
	r.steps = append(r.steps, j.beginStep(before))
	for r.end()%j.Settings.RoundSteps() != 0 && r.end() != j.controls.LastStepAt(before+1) && !j.settlesAt(r.end()) {
		r.steps = append(r.steps, j.beginStep(r.end()))
	}
	if j.rounds = append(j.rounds, r); j.Settings.LocalSteps > 1 {
		j.foreseeLull()
	}
}

// foreseeLull takes the early part of a new round's local steps, once its weights have passed. It goes by the round before.
func (j *Job) foreseeLull() {
	const shortest = time.Second // which the scheduler will notice
	j.lull.From = j.now.Add(j.lastRound(j.lastRecord.Phases.Network))
	j.lull.To = j.lull.From.Add(max(j.lastRound(j.lastRecord.Phases.MStep)/4, shortest))
}

// lastRound turns a time in the last step's record into that of its whole round.
func (j *Job) lastRound(seconds run.Measure) time.Duration {
	return time.Duration(float64(seconds) * float64(j.lastRoundSteps) * float64(time.Second))
}

// settlesAt reports whether the job has something to decide after so many steps.
func (j *Job) settlesAt(step int64) bool {
	cursors := j.cursors(step - j.progress.Step)
	return step == j.plannedEnd || step%j.Settings.ValidateEvery == 0 || (cursors != nil && slices.Max(cursors) == routing.Finished) ||
		(step == j.Settings.SharedSteps && len(j.progress.Updates) < j.Settings.Components)
}

// takeRounds makes every move that it can. It waits only if there was none, since a move's op may allow the next.
func (j *Job) takeRounds() phase {
	oldest, moved := j.rounds[0], false
	if oldest.made { // a GPU is still in the backward pass, or a worker has begun the next
		j.stopwatch.lap(j.now, backward)
	} else {
		j.stopwatch.lap(j.now, oldest.phase)
	}
	oldest.made = oldest.all(func(u *sched.Update) bool { return u.Made().Done() })
	for _, r := range j.rounds {
		moved = j.route(r) || moved
	}
	j.readAhead()
	j.routeAhead()
	for z := range j.progress.Updates {
		moved = j.learn(z) || moved
	}
	switch {
	case oldest.phase == backward && oldest.inStep && oldest.all(computed):
		j.saveIfDue(oldest)
		oldest.phase, moved = saving, true
	case (oldest.phase == backward || oldest.phase == saving) && oldest.all(sent):
		oldest.phase, moved = updating, true
	case oldest.phase == updating && oldest.all((*sched.Update).Done):
		j.endRound()
		moved = true
	}
	if len(j.rounds) > 0 && j.mayGoAhead() {
		j.beginRound(j.rounds[len(j.rounds)-1].end())
		moved = true
	}
	if moved {
		j.work.Any = nil
	}
	if len(j.rounds) == 0 {
		return ready
	}
	return j.rounds[0].phase
}

// route takes a round's steps towards their batches.
func (j *Job) route(r *round) (moved bool) {
	if afterRouting[r.phase] == nil {
		return false
	}
	r.phase = backward
	for _, s := range r.steps {
		if next := afterRouting[s.phase]; next != nil && !j.awaits(s.call) && !j.awaitsTasks(s.tasks) {
			s.phase, moved = next(j, s), true
		}
		if r.phase == backward {
			r.phase = s.phase
		}
	}
	return moved
}

// mayGoAhead reports whether a component has come to the end of the newest round, and may begin another.
func (j *Job) mayGoAhead() bool {
	newest, last := j.rounds[len(j.rounds)-1], j.lastRecord
	next, lead := newest.end(), newest.end()-j.progress.Step
	alone := len(j.progress.Updates) == 1 || j.placement.Workers() == 1
	if j.Settings.StepsNeedWeights() || !newest.updating() || (alone && j.Settings.LocalSteps > 1) { // such a round is too long to gain
		return false
	}
	near := len(j.rounds) == 1 || (lead < leadSteps && float64(lead)*float64(last.Seconds) < leadSeconds && lead*int64(last.TargetTokens) < leadTokens)
	ends := j.lastStep() > 0 && next >= j.lastStep()
	computed := j.now.Add(j.lastRound(last.Seconds)) // when the next round would save
	return near && !ends && !j.settlesAt(next) && !j.settle && !j.paused() && !j.pastDeadline() && !j.checkpointIsDue(next, computed)
}

// untouched is the first step, counted from 1, whose rate and round are still open.
func (j *Job) untouched() int64 {
	for _, r := range slices.Backward(j.rounds) {
		if r.updating() || j.Settings.LocalSteps > 1 {
			return r.end() + 1
		}
	}
	return j.progress.Step + 1
}

// awaits reports whether a request is still open, and has the next Advance follow its end.
func (j *Job) awaits(request sched.Request) bool {
	if !request.Done() {
		j.work.Any = append(j.work.Any, request)
	}
	return !request.Done()
}

func isOpen(t *sched.Task) bool { return !t.Done() }

func (j *Job) awaitsTasks(tasks []*sched.Task) bool {
	i := slices.IndexFunc(tasks, isOpen)
	return i >= 0 && j.awaits(tasks[i])
}
