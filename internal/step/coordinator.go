package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	"chorus/internal/run"
	"chorus/messages"
)

// A phase says what the shards hold.
type phase int

const (
	restoring phase = iota // nothing that the newest checkpoint lacks
	whole                  // the state before a step
	updating               // partly that, and partly the state after it
)

// The coordinator drives the run and owns its files. Each part of its work is a
// method that makes calls and names what follows once they are answered.
type coordinator struct {
	job   *Job
	order Order
	ctx   context.Context // of the message at hand

	roster    roster
	placement placement
	calls     calls
	tasks     []*task
	ahead     *batchRequest // for the next step, or nil
	workers   []*workerSlot
	// pace is the seconds that a token has lately taken, in each kind of task.
	pace map[messages.Task_Kind]float64
	lent []string
	// longestSource covers what a model that is fine-tuned learnt from before.
	longestSource int
	// restoring is the checkpoint that the shards are loading.
	restoring *run.Checkpoint

	progress    run.Progress
	checkpoints checkpointTimer
	nonFinite   []int // gradients in a row, for each component
	slowNetwork int   // steps of this term whose traffic outlasted their compute

	controls run.Controls
	// wantCheckpoint are an operator's requests that wait, and answers outlive a rollback.
	wantCheckpoint, answers []*messages.Envelope

	// idle is set while the run is paused between two steps.
	started, stopping, idle bool
	phase                   phase
	finished                *messages.Finished
}

func newCoordinator(job *Job) *coordinator {
	return &coordinator{
		job: job, order: job.Order(), roster: roster{names: map[string]string{}, shunned: map[string]bool{}},
		calls: calls{now: job.Now, open: map[uint64]*call{}}, pace: map[messages.Task_Kind]float64{},
	}
}

func (c *coordinator) Handle(ctx context.Context, in *messages.Envelope) []*messages.Envelope {
	if c.ctx = ctx; c.finished == nil {
		err := c.handle(in)
		if errors.Is(err, errLoanGone) || errors.Is(err, errUnreachable) {
			err = c.rollBack("a shard was lost while it was being saved: " + err.Error())
		}
		if errors.Is(err, run.ErrDeposed) {
			c.finished = &messages.Finished{Reason: messages.Finished_REASON_DEPOSED, Error: err.Error()}
		} else if err != nil {
			c.finished = &messages.Finished{Reason: messages.Finished_REASON_FAILED, Error: err.Error()}
		}
	}
	out := c.answers
	if c.answers = nil; c.finished != nil {
		return append(out, c.address(c.own(LeaderName), &messages.Envelope{Body: &messages.Envelope_Finished{Finished: c.finished}}))
	}
	c.dispatch()
	out = append(out, c.calls.outbox...)
	c.calls.outbox = nil
	return out
}

func (c *coordinator) handle(in *messages.Envelope) error {
	if tick := in.GetTick(); tick != nil {
		// A successor's nodes ignore this coordinator, so no answer would tell it.
		if err := c.job.Term.Check(); err != nil {
			return err
		}
		c.roster.update(tick.Nodes)
		if !c.started {
			c.started = true
			return c.start()
		}
		if err := c.followNodes(); err != nil || c.finished != nil {
			return err
		}
		if c.idle {
			return c.next()
		}
		return c.followCalls()
	}
	switch {
	case !c.started:
		return nil
	case in.GetStop() != nil:
		if c.stopping = true; c.phase == updating {
			return nil
		}
		return c.next()
	case in.GetControl() != nil:
		return c.control(in)
	case in.GetRestarted() != nil:
		return c.restarted(in)
	}

	answered := c.calls.end(in)
	switch {
	case answered == nil:
		return nil
	case in.GetRefused() != nil:
		return c.refused(answered, in.GetRefused())
	default:
		return answered.answered(in)
	}
}

// next decides what the run does now. It may cut a step short, but not an update.
func (c *coordinator) next() error {
	if c.job.Teaching != nil {
		return c.teach()
	}
	if err := c.checkpointOnRequest(); err != nil {
		return err
	}
	c.idle = false
	s, p, last := c.job.Settings, &c.progress, c.lastStep()
	sharing := len(p.Updates) < s.Components
	switch {
	case c.stopping:
		return c.saveAndEnd(messages.Finished_REASON_STOPPED)
	case c.mustLeave():
		return c.saveAndEnd(messages.Finished_REASON_HANDED_OVER)
	case len(c.leaving())+len(c.roster.joined()) > 0:
		return c.rearrange()
	case p.Step%s.ValidateEvery == 0 && (p.Step > p.ValidatedStep || (s.Origin() != "" && len(p.Snapshots) == 0)):
		return c.validateOnSchedule()
	case last > 0 && p.Step >= last:
		return c.finish(messages.Finished_REASON_COMPLETE)
	case !sharing && c.stalled():
		return c.finish(messages.Finished_REASON_NO_IMPROVEMENT)
	case c.outOfTime():
		return c.finish(messages.Finished_REASON_OUT_OF_TIME)
	case c.paused():
		c.idle = true
	case sharing && p.Step >= s.SharedSteps:
		c.split()
	default:
		c.takeStep()
	}
	return nil
}

func (c *coordinator) saveAndEnd(reason messages.Finished_Reason) error {
	if c.end(reason); c.phase == restoring {
		return nil
	}
	return c.checkpoint()
}

// outOfTime waits for one step, so that an invocation always gets somewhere.
func (c *coordinator) outOfTime() bool {
	return !c.job.Deadline.IsZero() && !c.job.Now().Before(c.job.Deadline) && (c.progress.Step > c.checkpoints.restoredStep || (c.paused() && c.progress.Step > 0))
}

// finish saves the run and publishes its best model.
func (c *coordinator) finish(reason messages.Finished_Reason) error {
	if err := c.checkpoint(); err != nil {
		return err
	}
	publishBest := func(p run.Progress) error {
		if last := c.lastStep(); reason == messages.Finished_REASON_COMPLETE && (last == 0 || last > p.Step) {
			return c.next() // an operator has moved the end meanwhile
		}
		c.answerCheckpoints() // this step has been saved
		if p.Best == nil {
			return fmt.Errorf("after step %d the model gives the development set no finite perplexity: go on with a lower --learning-rate and more --steps", p.Step)
		}
		c.end(reason)
		return c.publish(*p.Best)
	}
	if c.progress.ValidatedStep == c.progress.Step && c.progress.Best != nil {
		return publishBest(c.progress)
	}
	// A validation off the schedule changes no saved state, so that a run that goes
	// on ends as if it had never stopped here.
	return c.validate(publishBest)
}

func (c *coordinator) end(reason messages.Finished_Reason) {
	c.finished = &messages.Finished{Reason: reason}
}

// own is the address of an actor on the coordinator's node.
func (c *coordinator) own(actor string) string { return messages.Address(c.job.Host.Node, actor) }

func (c *coordinator) address(to string, message *messages.Envelope) *messages.Envelope {
	message.Run, message.Term, message.Step = c.job.ID, c.job.Term.Number(), c.progress.Step
	message.From, message.To = c.own(CoordinatorName), to
	return message
}

func (c *coordinator) call(to string, request *messages.Envelope, answered func(reply *messages.Envelope) error) *call {
	started := &call{request: c.address(to, request), answered: answered}
	c.calls.start(started)
	return started
}

func (c *coordinator) feed(feed *messages.Feed, then func(pairs []*messages.Pair) error) {
	request := &messages.Envelope{Body: &messages.Envelope_Feed{Feed: feed}}
	c.call(c.own(feederName), request, func(reply *messages.Envelope) error { return then(reply.GetBatch().GetPairs()) })
}

func (c *coordinator) since(start time.Time) time.Duration { return c.job.Now().Sub(start) }

func (c *coordinator) Close() {
	c.job.Host.pairs.Clear()
	c.recallLent()
	if c.restoring != nil {
		c.restoring.Close()
		c.restoring = nil
	}
}
