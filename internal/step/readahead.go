package step

import (
	"slices"

	"chorus/messages"
)

// A batchRequest asks the feeder for a step's pairs, perhaps before they are wanted.
type batchRequest struct {
	step    int64
	cursors []int64
	batch   *messages.Batch // nil until it has come
	wanted  func()
}

func (c *coordinator) requestBatch(step int64, cursors []int64) *batchRequest {
	r := &batchRequest{step: step, cursors: cursors}
	request := &messages.Envelope{Body: &messages.Envelope_Feed{Feed: &messages.Feed{Cursors: cursors}}}
	c.call(c.own(feederName), request, func(reply *messages.Envelope) error {
		if r.batch = reply.GetBatch(); r.wanted != nil {
			r.wanted()
		}
		return nil
	})
	request.Step = step
	return r
}

// readBatch passes on this step's pairs, and has the next step's read meanwhile. Those
// are a guess only where a topic may end.
func (c *coordinator) readBatch(cursors []int64, then func(pairs []*messages.Pair)) {
	r := c.ahead
	if c.ahead = nil; r == nil || r.step != c.progress.Step || !slices.Equal(r.cursors, cursors) {
		r = c.requestBatch(c.progress.Step, cursors)
	}
	r.wanted = func() {
		next := slices.Clone(cursors)
		for z := range next {
			if next[z] != resting {
				next[z]++
			}
		}
		if r.step+1 != c.lastStep() {
			c.ahead = c.requestBatch(r.step+1, next)
		}
		then(r.batch.GetPairs())
	}
	if r.batch != nil {
		r.wanted()
	}
}
