package train

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/messages"
	"chorus/ps"
)

// maxNonFinite is how many non-finite gradients in a row stop a run.
const maxNonFinite = 5

func logProb(u *sched.Update) (sum float64) {
	for _, t := range u.Tasks {
		for _, step := range t.Result.StepLogProbs {
			sum += step
		}
	}
	return sum
}

// applied reports whether an update, which is done, has changed the weights.
func applied(u *sched.Update) bool { return len(u.Tasks) > 0 && run.Finite(u.Reply.GradientNorm) }

// learn moves component z on in the first round that it has not finished. The tasks of the next are given out
// before an update is done, so that they start as soon as the shards have queued it.
func (j *Job) learn(z int) (moved bool) {
	updates, open := j.progress.Updates[z], false
	for _, r := range j.rounds {
		switch u := r.updates[z]; {
		case afterRouting[r.phase] != nil:
			return false
		case u == nil:
			r.updates[z] = &sched.Update{Component: z, Step: r.steps[0].before, Tasks: j.gradientTasks(r, z)}
			j.work.Updates = append(j.work.Updates, r.updates[z])
			return true
		case open, u.Message == nil && (j.awaitsTasks(u.Tasks) || (r.inStep && r.phase == backward)):
			return false
		case u.Message == nil:
			u.Message = &messages.Update{Rate: ps.OuterRate, Number: updates + 1, NoGradient: len(u.Tasks) == 0, Steps: int64(len(r.steps))}
			if j.Settings.LocalSteps <= 1 {
				u.Message.Rate = j.rate(r.steps[0], j.plannedEndOf(z))
			}
			return true
		case j.awaits(u):
			open = true
			j.awaits(u.Made()) // for the stopwatch
		case applied(u):
			updates++
		}
	}
	return false
}

// gradientTasks are the M-step: weighted cross-entropy, divided by the token count of the component's
// whole batch, or in local steps of the replica's part. A component with no pairs has none.
func (j *Job) gradientTasks(r *round, z int) (tasks []*sched.Task) {
	if !slices.ContainsFunc(r.steps, func(s *step) bool { return len(s.batches[z].Pairs) > 0 }) {
		return nil
	}
	for replica := range j.Settings.Replicas {
		task := &messages.Task{Kind: messages.Task_KIND_GRADIENT, Component: int32(z), Weights: []*messages.Vector{nil}}
		for _, s := range r.steps {
			b := s.batches[z]
			from, to := part(len(b.Pairs), replica, j.Settings.Replicas)
			if pairs := b.Pairs[from:to]; j.Settings.LocalSteps > 1 {
				task.LocalSteps = append(task.LocalSteps, &messages.LocalStep{
					Pairs: pairs, PairWeights: divided(b.Weights[from:to], targetTokens(pairs)),
					FirstPair: int32(from), Rate: j.rate(s, j.plannedEndOf(z)),
				})
			} else {
				task.Pairs, task.PairWeights, task.FirstPair = pairs, divided(b.Weights[from:to], b.referenceTokens), int32(from)
			}
		}
		tasks = append(tasks, newTask(task, r.steps[0].before, replica))
	}
	return tasks
}

func divided(weights []float32, tokens int) []float32 {
	shares := make([]float32, len(weights))
	for i, weight := range weights {
		shares[i] = weight / float32(tokens)
	}
	return shares
}

// saveIfDue comes where the losses have shown whether the weights are sound, and those are still whole.
func (j *Job) saveIfDue(r *round) {
	sound := r.all(func(u *sched.Update) bool {
		return !slices.ContainsFunc(u.Tasks, func(t *sched.Task) bool { return !run.Finite(t.Result.StepLogProbs[0]) })
	})
	if !sound && j.lastSave.exists && j.lastSave.step == j.progress.Step {
		j.do(abandonCheckpoint(j.progress.Step))
	} else if sound && j.checkpointIsDue(j.progress.Step, j.now) {
		j.checkpointSoon()
	}
}

// rate is that of a step, in a run that is planned to end at another.
func (j *Job) rate(of *step, plannedEnd int64) float64 {
	s, step := j.Settings, of.before+1
	schedule := ps.Schedule{Peak: s.LearningRate, Warmup: s.Warmup, Decay: s.Decay, End: cmp.Or(j.controls.LastStepAt(step), plannedEnd)}
	return j.controls.RateScaleAt(step) * schedule.Rate(step)
}

// endRound adds the oldest round, which every component has finished, to the run's progress.
func (j *Job) endRound() {
	r, p := j.rounds[0], &j.progress
	j.rounds, j.lastRoundSteps = slices.Delete(j.rounds, 0, 1), len(r.steps)
	for i, record := range j.records(r) {
		j.advanceTopics(&record)
		p.Recent = p.Recent.Add(r.steps[i].assigned, j.gateExamples())
		p.Step++
		p.TargetTokens += int64(record.TargetTokens)
		p.TrainingSeconds += float64(record.Seconds)
		j.lastRecord = record
		j.do(logStep(record))
	}
	maps.DeleteFunc(j.ahead, func(before int64, _ *earlyCalls) bool { return before < p.Step })

	for z, u := range r.updates {
		switch {
		case len(u.Tasks) == 0:
		case applied(u):
			p.Updates[z]++
			j.nonFinite[z] = 0
		case j.nonFinite[z] == maxNonFinite-1:
			j.work.Err = j.diverged(u)
			return
		default:
			j.nonFinite[z]++
			j.note(run.EventFault, "step %d: the gradient of component %d is not finite, so it was not applied", p.Step, z)
		}
	}
}

func (j *Job) diverged(u *sched.Update) error {
	cause := "the loss is finite, but its gradient overflows"
	if !run.Finite(logProb(u)) {
		cause = "the loss itself is not finite"
	}
	saved := "No checkpoint had been saved yet"
	if j.lastSave.exists {
		saved = fmt.Sprintf("The last good checkpoint is that of step %d in %s", j.lastSave.step, j.Dir)
	}
	return fmt.Errorf("training has diverged: component %d had %d non-finite gradients in a row up to step %d, and none was applied (%s). %s. Go on with a --learning-rate below %g",
		u.Component, maxNonFinite, j.progress.Step, cause, saved, j.Settings.LearningRate)
}
