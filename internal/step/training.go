package step

import (
	"fmt"
	"slices"

	"chorus/internal/run"
	"chorus/messages"
	"chorus/ps"
)

// maxNonFinite is how many non-finite gradients in a row stop a run.
const maxNonFinite = 5

// A share is what one component learns from in a step. One with no pairs rests.
type share struct {
	pairs   []*messages.Pair
	weights []float32 // of the pairs
	// referenceTokens divides the loss. It leaves out samples, whose lengths would bias it.
	referenceTokens int
	// Filled in as the step goes on.
	logProbs []float64 // for each replica
	norm     float64
}

func (s *share) give(pair *messages.Pair, weight float32) {
	s.pairs, s.weights = append(s.pairs, pair), append(s.weights, weight)
}

func (s *share) rests() bool { return len(s.pairs) == 0 }

func (s *share) logProb() (sum float64) {
	for _, logProb := range s.logProbs {
		sum += logProb
	}
	return sum
}

func targetTokens(pairs []*messages.Pair) (tokens int) {
	for _, pair := range pairs {
		tokens += len(pair.Target) + 1
	}
	return tokens
}

// takeStep is the training loop's body.
func (c *coordinator) takeStep() {
	watch := c.startWatch()
	if c.pastTopics() {
		c.progress.Topics = nil
	}
	cursors := c.cursors()
	c.readBatch(cursors, func(pairs []*messages.Pair) {
		watch.lap(&watch.Feed)
		c.deal(pairs, cursors, watch, func(shares []*share, assigned run.Assignments) {
			c.reinforce(pairs, shares, watch, func(reward float64) {
				c.learn(shares, watch, func() error {
					c.progress.Recent = c.progress.Recent.Add(assigned, c.gateExamples())
					return c.endStep(shares, reward, watch.Phases)
				})
			})
		})
	})
}

// learn has each component take a step on its share, and saves a checkpoint if one is due.
func (c *coordinator) learn(shares []*share, watch *stopwatch, then func() error) {
	c.computeGradients(shares, func() error {
		watch.lap(&watch.MStep)
		// Only now is it known whether the weights are sound, and they are still whole.
		sound := !slices.ContainsFunc(shares, func(s *share) bool { return !finite(s.logProb()) })
		if !sound && c.checkpoints.saved && c.checkpoints.step == c.progress.Step {
			return c.abandonCheckpoint()
		}
		if sound && c.checkpointIsDue() {
			if err := c.checkpoint(); err != nil {
				return err
			}
		}
		watch.lap(new(Measure))
		c.update(shares, func() error {
			watch.lap(&watch.Update)
			return then()
		})
		return nil
	})
}

// computeGradients is the M-step: weighted cross-entropy, divided by the token count of
// the component's whole share.
func (c *coordinator) computeGradients(shares []*share, then func() error) {
	replicas := c.job.Settings.Replicas
	collected := countdown(len(slices.DeleteFunc(slices.Clone(shares), (*share).rests))*replicas, then)
	for z, share := range shares {
		tokens, weights := float32(share.referenceTokens), make([]float32, len(share.pairs))
		for i, weight := range share.weights {
			weights[i] = weight / tokens
		}
		share.logProbs = make([]float64, replicas)
		for replica := 0; replica < replicas && !share.rests(); replica++ {
			from, to := slice(len(share.pairs), replica, replicas)
			c.computeGradient(&messages.Task{
				Kind:        messages.Task_KIND_GRADIENT,
				Component:   int32(z),
				Weights:     []*messages.Vector{c.onShards(z, run.Weights)},
				Pairs:       share.pairs[from:to],
				PairWeights: weights[from:to],
				FirstPair:   int32(from),
			}, share, replica, collected)
		}
	}
}

// computeGradient keeps the worker until the shards have its gradient, since it
// has one buffer for that, unless it has computed in the shard's.
func (c *coordinator) computeGradient(message *messages.Task, share *share, replica int, collected func() error) {
	c.submit(message, replica, func(result *messages.TaskResult, worker *workerSlot, release func()) error {
		share.logProbs[replica] = result.LogProb
		if result.Gradient.Loans[0].Name == inboxName(shardName(int(message.Component), 0), c.job.Term.Number(), c.progress.Step) {
			release()
		}
		collect := &messages.Collect{Replica: int32(replica), Gradient: result.Gradient}
		request := &messages.Envelope{Body: &messages.Envelope_Collect{Collect: collect}}
		collecting := c.call(c.placement.component(int(message.Component)), request, func(reply *messages.Envelope) error {
			worker.count(reply.GetDone().GetTraffic())
			release()
			return collected()
		})
		collecting.pullFailed = func(refusal *messages.Refused) error {
			c.computeGradient(message, share, replica, collected)
			release()
			return c.survivePull(collecting, refusal)
		}
		return nil
	})
}

func (c *coordinator) rate() float64 {
	return c.controls.RateScaleAt(c.progress.Step+1) * ps.Schedule{Peak: c.job.Settings.LearningRate, Warmup: c.job.Settings.Warmup}.Rate(c.progress.Step+1)
}

func (c *coordinator) update(shares []*share, then func() error) {
	c.phase = updating
	updated := countdown(len(shares), then)
	for z, share := range shares {
		update := &messages.Update{Rate: c.rate(), Number: c.progress.Updates[z] + 1, Rest: share.rests()}
		c.call(c.placement.component(z), &messages.Envelope{Body: &messages.Envelope_Update{Update: update}}, func(reply *messages.Envelope) error {
			share.norm = reply.GetDone().GetGradientNorm()
			return updated()
		})
	}
}

func (c *coordinator) endStep(shares []*share, reward float64, phases Phases) error {
	p := &c.progress
	c.phase = whole
	record := newTrainingRecord(p.Step+1, c.order.Epochs(p.Step+1), c.rate(), shares, phases)
	if finite(reward) {
		record.Reward = new(Measure(reward))
	}
	c.countTraffic(&record)
	c.advanceTopics(shares, &record)
	p.Step++
	p.TargetTokens += int64(record.TargetTokens)
	p.TrainingSeconds += float64(record.Seconds)
	c.job.faults.reached(p.Step)
	if err := c.job.Term.Log(record); err != nil {
		return err
	}
	c.job.Observer.Stepped(record)

	for z, share := range shares {
		if share.rests() {
			continue
		}
		if finite(share.norm) {
			p.Updates[z]++
			c.nonFinite[z] = 0
			continue
		}
		if c.nonFinite[z]++; c.nonFinite[z] == maxNonFinite {
			return c.diverged(z, share)
		}
		c.note(run.EventFault, fmt.Sprintf("step %d: the gradient of component %d is not finite, so it was not applied", p.Step, z))
	}
	return c.next()
}

func (c *coordinator) diverged(z int, share *share) error {
	cause := "the loss is finite, but its gradient overflows"
	if !finite(share.logProb()) {
		cause = "the loss itself is not finite"
	}
	saved := "No checkpoint had been saved yet"
	if c.checkpoints.saved {
		saved = fmt.Sprintf("The last good checkpoint is that of step %d in %s", c.checkpoints.step, c.job.Term.Dir())
	}
	return fmt.Errorf("training has diverged: component %d had %d non-finite gradients in a row up to step %d, and none was applied (%s). %s. Go on with a --learning-rate below %g",
		z, maxNonFinite, c.progress.Step, cause, saved, c.job.Settings.LearningRate)
}
