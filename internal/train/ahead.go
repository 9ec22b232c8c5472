package train

import (
	"chorus/internal/roles"
	"chorus/internal/sched"
	"chorus/messages"
)

// This file has the work that needs no weights done a round ahead, so that no card waits for it.

// earlyCalls read a step's pairs, and then have them routed if the strategy does that.
type earlyCalls struct{ feed, route *sched.Call }

func (j *Job) feed(before int64) *earlyCalls {
	message := &messages.Envelope{Feed: &messages.Feed{Cursors: j.cursors(before - j.progress.Step)}}
	return &earlyCalls{feed: j.send(j.placement.Beside(roles.FeederName), before, message)}
}

// askRouters has the pairs that were read scored and balanced, unless that has been asked for.
func (j *Job) askRouters(c *earlyCalls) *sched.Call {
	if c.route == nil {
		g := j.progress.Gate.State()
		routers := &messages.Routers{Vocabulary: int32(g.Shape.Vocabulary), Buckets: int32(g.Shape.Buckets), Weights: g.Weights}
		c.route = j.send(j.placement.Beside(roles.AssignerName), c.feed.Step, &messages.Envelope{Routers: routers, Batch: c.feed.Reply.Batch})
	}
	return c.route
}

// readAhead has the pairs of the round after the newest read while that computes. Those of local steps are so many
// that reading them would take the processor from the weights, so it waits for the lull.
func (j *Job) readAhead() {
	r, steps := j.rounds[len(j.rounds)-1], j.Settings.RoundSteps()
	if r.readAhead || r.phase == feeding {
		return
	}
	if j.now.Before(j.lull.From) {
		j.work.Wake = j.lull.From
		return
	}
	r.readAhead = true
	for before := r.end(); before < r.end()+steps && (j.lastStep() == 0 || before < j.lastStep()); before++ {
		if j.ahead[before] == nil {
			j.ahead[before] = j.feed(before)
		}
	}
}

// routeAhead passes those pairs on to the routers as they come.
func (j *Job) routeAhead() {
	newest := j.rounds[len(j.rounds)-1]
	if !newest.steps[0].strategy.Needs().Routers {
		return
	}
	for before := newest.end(); j.ahead[before] != nil && !j.awaits(j.ahead[before].feed); before++ {
		j.askRouters(j.ahead[before])
	}
}
