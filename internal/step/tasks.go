package step

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"chorus/internal/run"
	"chorus/messages"
)

// A task is late when it has taken this long, and this many times what others of
// its kind took for as many tokens. An idle worker then computes it too.
const (
	leastLate  = 2 * time.Second
	lateFactor = 4
	// A task's deadline is as much later again, or where no pace is known a second a token.
	deadlineFactor = 25
)

// A task is work for any worker. It stays in the coordinator's list until one has done it.
type task struct {
	message *messages.Task
	tokens  int
	// home is the worker that has it if all is well, or nil.
	home *workerSlot
	// done takes the result. The worker gets nothing else until release.
	done func(result *messages.TaskResult, worker *workerSlot, release func()) error

	running []*workerSlot
}

type workerSlot struct {
	node, address string
	lost          bool
	// call is its task, from the start until it is released.
	call   *call
	lateAt time.Time // zero if there is no telling
	// network is what its weights and gradients have cost in this step.
	network messages.Traffic
}

func (w *workerSlot) idle() bool { return !w.lost && w.call == nil }

func (w *workerSlot) late(now time.Time) bool {
	return w.lost || (w.call != nil && !w.lateAt.IsZero() && !now.Before(w.lateAt))
}

func (w *workerSlot) count(traffic *messages.Traffic) {
	w.network.Bytes += traffic.GetBytes()
	w.network.Seconds += traffic.GetSeconds()
}

// submit queues a task for one replica of its component.
func (c *coordinator) submit(message *messages.Task, replica int, done func(*messages.TaskResult, *workerSlot, func()) error) {
	t := &task{message: message, done: done}
	for _, pair := range message.Pairs {
		t.tokens += len(pair.Source) + len(pair.Target) + 2
	}
	if message.Kind != messages.Task_KIND_DECODE && message.Kind != messages.Task_KIND_SAMPLE { // which need every component
		t.home = c.workers[c.placement.home(int(message.Component), replica, len(c.progress.Updates), c.job.Settings.Replicas)]
	}
	c.tasks = append(c.tasks, t)
}

// dispatch gives idle workers their own tasks, and then those that others are too
// slow for. It keeps a task at home otherwise, since the weights are there.
func (c *coordinator) dispatch() {
	now := c.job.Now()
	for _, t := range c.tasks {
		if len(t.running) == 0 && t.home != nil && t.home.idle() {
			c.startTask(t, t.home)
		}
	}
	timely := func(w *workerSlot) bool { return w != nil && !w.late(now) }
	for _, t := range c.tasks {
		if slices.ContainsFunc(t.running, timely) || (len(t.running) == 0 && timely(t.home)) {
			continue
		}
		i := slices.IndexFunc(c.workers, (*workerSlot).idle)
		if i < 0 {
			return
		}
		if len(t.running) > 0 {
			c.note(run.EventFault, fmt.Sprintf("step %d: %s is slow, so %s takes its task too",
				c.progress.Step, c.roster.describe(t.running[0].address), c.roster.describe(c.workers[i].address)))
		}
		c.startTask(t, c.workers[i])
	}
}

func (c *coordinator) startTask(t *task, worker *workerSlot) {
	message, recall := c.taskFor(worker, t.message)
	release := sync.OnceFunc(func() {
		recall()
		worker.call = nil
	})
	t.running = append(t.running, worker)
	request := &messages.Envelope{Body: &messages.Envelope_Task{Task: message}}
	worker.call = c.call(worker.address, request, func(reply *messages.Envelope) error {
		if !slices.Contains(c.tasks, t) {
			release()
			return nil
		}
		c.tasks = slices.DeleteFunc(c.tasks, func(other *task) bool { return other == t })
		pace := c.since(worker.call.started).Seconds() / float64(t.tokens)
		c.pace[t.message.Kind] = max(pace, 0.9*c.pace[t.message.Kind]+0.1*pace)
		for _, other := range c.tasks { // the first result of a kind gives a pace to those under way
			for _, w := range other.running {
				c.timeTask(other, w)
			}
		}
		for _, other := range t.running {
			other.lateAt = c.job.Now() // whoever is still at it holds nothing else up
			if other != worker {       // and it gives back the weights, which the update waits for
				cancel := &messages.Envelope{Body: &messages.Envelope_Cancel{Cancel: &messages.Cancel{Call: other.call.request.Call}}}
				c.calls.outbox = append(c.calls.outbox, c.address(other.address, cancel))
			}
		}
		worker.lateAt = time.Time{}
		worker.count(reply.GetTaskResult().GetTraffic())
		return t.done(reply.GetTaskResult(), worker, release)
	})
	worker.call.pullFailed = func(refusal *messages.Refused) error {
		if !slices.Contains(c.tasks, t) {
			release()
			return nil
		}
		return c.retry(worker.call, refusal)
	}
	c.timeTask(t, worker)
}

// timeTask sets when a task is late, and its deadline.
func (c *coordinator) timeTask(t *task, worker *workerSlot) {
	pace, known := c.pace[t.message.Kind]
	if !known {
		worker.lateAt, worker.call.deadline = time.Time{}, callDeadline+time.Duration(t.tokens)*time.Second
		return
	}
	allowed := max(leastLate, time.Duration(lateFactor*pace*float64(t.tokens)*float64(time.Second)))
	worker.lateAt, worker.call.deadline = worker.call.started.Add(allowed), callDeadline+deadlineFactor*allowed
}

// dropWorkers goes on without a node that holds no shard.
func (c *coordinator) dropWorkers(node string) (anyLeft bool) {
	delete(c.roster.placed, node)
	for _, worker := range c.workers {
		if worker.node == node && !worker.lost {
			if worker.lost = true; worker.call != nil {
				delete(c.calls.open, worker.call.request.Call)
			}
			for _, t := range c.tasks {
				t.running = slices.DeleteFunc(t.running, func(w *workerSlot) bool { return w == worker })
			}
		}
		anyLeft = anyLeft || !worker.lost
	}
	return anyLeft
}

// slice is the ith of n nearly equal parts of a list of length items.
func slice(length, i, n int) (from, to int) { return i * length / n, (i + 1) * length / n }

// spread runs a task on every part of the pairs, and passes on each result with
// the place of its first pair.
func (c *coordinator) spread(pairs []*messages.Pair, parts int, newTask func() *messages.Task, each func(first int, result *messages.TaskResult), then func() error) {
	parts = min(parts, len(pairs))
	partDone := countdown(parts, then)
	for i := range parts {
		from, to := slice(len(pairs), i, parts)
		message := newTask()
		message.Pairs = pairs[from:to]
		c.submit(message, i, func(result *messages.TaskResult, _ *workerSlot, release func()) error {
			release()
			each(from, result)
			return partDone()
		})
	}
}

// score computes log p(y|x,z) [pairs, components] for every pair and component.
func (c *coordinator) score(pairs []*messages.Pair, weights []*messages.Vector, then func(scores []float32) error) {
	k := len(weights)
	scores := make([]float32, len(pairs)*k)
	componentDone := countdown(k, func() error { return then(scores) })
	for z := range weights {
		c.spread(pairs, c.job.Settings.Replicas, func() *messages.Task {
			return &messages.Task{Kind: messages.Task_KIND_SCORE, Component: int32(z), Weights: weights[z : z+1]}
		}, func(first int, result *messages.TaskResult) {
			for i, logProb := range result.LogProbs {
				scores[(first+i)*k+z] = logProb
			}
		}, componentDone)
	}
}
