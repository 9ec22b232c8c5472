package step

import (
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"chorus/internal/run"
	"chorus/messages"
)

// restore goes back to the newest checkpoint, or to the beginning, in a term of
// its own. That makes every message, loan and cache from before stale.
func (c *coordinator) restore() error {
	job := c.job
	if job.faults.termUsed {
		if err := job.Term.Next(); err != nil {
			return err
		}
	}
	job.faults.termUsed = true
	c.phase, c.finished, c.placement, c.roster.placed = restoring, nil, placement{}, nil
	c.calls.open, c.calls.outbox, c.tasks, c.workers = map[uint64]*call{}, nil, nil, nil
	c.nonFinite, c.slowNetwork = make([]int, job.Settings.Components), 0
	c.idle, c.ahead = false, nil
	if c.Close(); job.Teaching != nil {
		return c.restoreTeaching()
	}

	var err error
	if c.controls, err = run.ReadControls(job.Term.Dir()); err != nil {
		return err
	}
	checkpoint, err := job.Term.Restore(func(text string) { c.note(run.EventFault, text) })
	if err != nil {
		return err
	}
	c.progress = run.Progress{Updates: make([]int64, c.order.Learners(0))}
	c.longestSource = job.longestSource()
	if checkpoint == nil && job.Settings.Origin() != "" {
		return fmt.Errorf("%s has no checkpoint left, not even of the pretrained model: repeat the command that named that model", job.Term.Dir())
	}
	if c.restoring = checkpoint; checkpoint != nil {
		if checkpoint.Shape != job.Model.Shape || checkpoint.Components > job.Settings.Components {
			return fmt.Errorf("%s holds another model than %s describes: undo the change to that file", checkpoint.Dir, run.SettingsFile)
		}
		c.progress, c.longestSource = checkpoint.Progress, max(c.longestSource, checkpoint.LongestSource)
		if history := c.progress.Arithmetic; len(history) > 0 {
			c.roster.arithmetic = history[len(history)-1]
		}
		if c.progress.Step > 0 {
			c.note(run.EventRecovery, fmt.Sprintf("resuming from step %d", c.progress.Step))
		}
	}
	c.startTopics()
	c.checkpoints = newCheckpointTimer(job, c.progress.Step, checkpoint != nil)
	return c.begin()
}

// begin places the term's actors, if there are nodes enough, and fills them.
func (c *coordinator) begin() (err error) {
	job, s, nodes := c.job, c.job.Settings, c.roster.usable()
	if !job.Started && len(c.roster.live) < job.WaitNodes {
		return c.waitFor(fmt.Sprintf("%d nodes: there are %d", job.WaitNodes, len(c.roster.live)))
	}
	if len(nodes) == 0 {
		return c.waitFor("a node with a device")
	}
	setup := &messages.Setup{LongestSource: int32(job.longestSource()), LongestTarget: int32(job.Data.LongestTarget), DevPairs: job.Data.Dev.Len()}
	if setup.Settings, err = json.Marshal(s); err != nil {
		return err
	}
	need := needsOf(s, job.Model, setup)
	if job.Teaching != nil {
		need.components = 0 // none learns, so none has shards
	}
	placed, err := place(nodes, need)
	if err != nil && job.Started { // it fitted once, so nodes have been lost
		return c.waitFor("more nodes: " + err.Error())
	} else if err != nil {
		return err
	}
	if !job.Started {
		job.Started = true
		if err := job.Term.WriteSubmission(job.Submission); err != nil {
			return err
		}
	}

	c.placement, c.roster.placed, c.roster.waiting = placed, map[string]bool{}, ""
	c.recordArithmetic(nodes[0])
	if job.Teaching == nil {
		c.reportPlacement(len(nodes))
	}
	setUp := countdown(len(nodes), c.reserve)
	for _, node := range nodes {
		c.roster.placed[node.Id] = true
		own := proto.CloneOf(setup)
		placed.fill(own, node.Id)
		c.call(messages.Address(node.Id, HostName), &messages.Envelope{Body: &messages.Envelope_Setup{Setup: own}}, func(*messages.Envelope) error { return setUp() })
	}
	return nil
}

func (c *coordinator) reportPlacement(nodes int) {
	s, workers := c.job.Settings, len(c.placement.workers)
	if c.roster.names[c.job.Host.Node] != "" {
		c.note(run.EventRecovery, fmt.Sprintf("term %d: %s; nodes: %d, workers: %d, shards of each component: %d",
			c.job.Term.Number(), c.roster.describe(c.own(CoordinatorName)), nodes, workers, len(c.placement.ranges)))
	}
	if idle := workers - s.Components*s.Replicas; idle > 0 {
		c.note(run.EventNotice, fmt.Sprintf("%d of %d workers sit idle, since a step has K×replicas = %d×%d parts: a new run with more --replicas would use them",
			idle, workers, s.Components, s.Replicas))
	}
}

// reserve has everyone allocate now, so that a run that starts cannot run out of
// device memory later.
func (c *coordinator) reserve() error {
	var actors []string
	for _, at := range c.placement.workers {
		worker := &workerSlot{node: at.node, address: messages.Address(at.node, workerName(at.device))}
		c.workers, actors = append(c.workers, worker), append(actors, worker.address)
	}
	for z := range c.placement.shards {
		actors = append(actors, c.placement.component(z))
	}
	reserved := countdown(len(actors), func() error { return c.load(0) })
	for _, actor := range actors {
		c.call(actor, &messages.Envelope{Body: &messages.Envelope_Reserve{Reserve: &messages.Reserve{}}}, func(*messages.Envelope) error { return reserved() })
	}
	return nil
}

// load fills the components from z on, one at a time to bound the memory.
func (c *coordinator) load(z int) error {
	if c.recallLent(); c.job.Teaching != nil {
		return c.lendTeacher()
	}
	if z == len(c.progress.Updates) {
		c.Close()
		c.phase = whole
		return c.next()
	}

	load := &messages.Load{}
	if c.restoring == nil {
		load.Weights = c.lend(c.job.Model.Initial(c.job.Settings.Seed, z))
	} else {
		for i, vector := range []**messages.Vector{&load.Weights, &load.Mean, &load.Variance} {
			values, err := c.restoring.Read(z, parts[i])
			if err != nil {
				return err
			}
			*vector = c.lend(values)
		}
	}
	c.callLoad(z, load, func() error { return c.load(z + 1) })
	return nil
}

func (c *coordinator) callLoad(z int, load *messages.Load, then func() error) {
	request := &messages.Envelope{Body: &messages.Envelope_Load{Load: load}}
	c.call(c.placement.component(z), request, func(*messages.Envelope) error { return then() })
}

// split ends the shared start: every component begins as a copy of the first,
// with its Adam state.
func (c *coordinator) split() {
	c.phase = updating
	k := c.job.Settings.Components
	loaded := countdown(k-1, func() error {
		p := &c.progress
		p.Updates = slices.Repeat(p.Updates, k)
		c.startTopics()
		// The model to keep is a mixture, so the contest starts again.
		p.Best, p.LowestPerplexity, p.Stalls = nil, 0, 0
		c.note(run.EventNotice, fmt.Sprintf("step %d: the shared model becomes %d components", p.Step, k))
		c.phase = whole
		return c.next()
	})
	load := &messages.Load{Weights: c.onShards(0, run.Weights), Mean: c.onShards(0, run.Mean), Variance: c.onShards(0, run.Variance)}
	for z := 1; z < k; z++ {
		c.callLoad(z, load, loaded)
	}
}

func (c *coordinator) recordArithmetic(node *messages.Node) {
	p := &c.progress
	now := arithmeticOf(node)
	now.FromStep, c.roster.arithmetic = p.Step, now
	if len(p.Arithmetic) > 0 {
		before := p.Arithmetic[len(p.Arithmetic)-1]
		if computes(node, before) {
			return
		}
		c.note(run.EventNotice, fmt.Sprintf("the run was computed by build %s on %s and goes on with build %s on %s, so its last bits may differ from an unbroken run's",
			before.Build, before.Device, now.Build, now.Device))
	}
	p.Arithmetic = append(p.Arithmetic, now)
}
