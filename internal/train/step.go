package train

import (
	"math"
	"slices"

	"chorus/internal/nmt/gate"
	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/sched"
	"chorus/internal/train/routing"
	"chorus/messages"
)

// This file takes a step as far as its batches. learning.go has the rest.

// A step is what one has found out so far.
type step struct {
	// before counts the steps that come before it.
	before   int64
	phase    phase
	strategy routing.Strategy
	evidence routing.Evidence
	// call is that to the feeder, and then that to the assigner. The tasks score, and then sample.
	call     *sched.Call
	early    *earlyCalls
	tasks    []*sched.Task
	batches  []batch
	assigned run.Assignments
	traffic  traffic
	// reward is the mean BLEU of the samples, or NaN.
	reward float64
}

// afterRouting has the method that follows each phase before a step has its batches.
var afterRouting = map[phase]func(*Job, *step) phase{
	feeding:   (*Job).fed,
	scoring:   (*Job).scored,
	balancing: (*Job).balanced,
	sampling:  (*Job).sampled,
}

func targetTokens(pairs []*messages.Pair) (tokens int) {
	for _, pair := range pairs {
		tokens += len(pair.Target) + 1
	}
	return tokens
}

// A batch is one component's part of a step.
type batch struct {
	routing.Batch
	// referenceTokens divides the loss. It leaves out samples, whose lengths would bias it.
	referenceTokens int
}

// beginStep asks for the pairs of the step that follows so many, unless they have been read ahead.
func (j *Job) beginStep(before int64) *step {
	s := &step{before: before, phase: feeding, strategy: j.strategy, early: j.ahead[before], reward: math.NaN()}
	delete(j.ahead, before)
	if len(j.progress.Updates) == 1 {
		s.strategy = j.order.Shared()
	}
	s.evidence.Cursors = j.cursors(before - j.progress.Step)
	if s.early == nil || !slices.Equal(s.early.feed.Message.GetFeed().Cursors, s.evidence.Cursors) {
		s.early = j.feed(before)
	}
	s.call = s.early.feed
	return s
}

// fed begins the E-step if the strategy has one.
func (j *Job) fed(s *step) phase {
	e, k := &s.evidence, len(j.progress.Updates)
	e.Pairs = s.call.Reply.Batch
	needs := s.strategy.Needs()
	if needs.Routers {
		s.call = j.askRouters(s.early)
		return balancing
	}
	if needs.LogPriors || j.Settings.Objective == settings.BLEU {
		j.do(applyGate{j.progress.Gate, k, gate.Needed, e.Pairs, &e.LogPriors})
	}
	if needs.Scores {
		s.tasks = j.score(e.Pairs, j.currentWeights())
	}
	return scoring
}

func (j *Job) scored(s *step) phase {
	if s.strategy.Needs().Scores {
		s.traffic.count(s.tasks)
		s.evidence.Scores = j.scores(s.tasks, s.evidence.Pairs)
	}
	scores := s.strategy.Scores(s.evidence)
	if scores == nil {
		return j.assign(s)
	}
	s.call = j.send(j.placement.Beside(roles.AssignerName), s.before, &messages.Envelope{Assign: scores})
	return balancing
}

func (j *Job) balanced(s *step) phase {
	if warning := s.call.Reply.Warning; warning != "" && warning != j.assignerWarning {
		j.assignerWarning = warning
		j.note(run.EventNotice, "%s", warning)
	}
	s.evidence.Balanced = s.call.Reply.Assignment
	return j.assign(s)
}

func (j *Job) assign(s *step) phase {
	var batches []routing.Batch
	batches, s.assigned = s.strategy.Assign(s.evidence)
	for _, b := range batches {
		s.batches = append(s.batches, batch{Batch: b, referenceTokens: targetTokens(b.Pairs)})
	}
	if j.Settings.Objective == settings.BLEU {
		return j.sample(s)
	}
	return backward
}
