package step

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"chorus/messages"
)

// A worker on the coordinator's node reads a step's pairs in place. Its card would
// otherwise wait while they are coded and carried, which takes milliseconds.

// taskFor returns a task as a worker is to get it, and what ends the loan of its pairs.
func (c *coordinator) taskFor(worker *workerSlot, task *messages.Task) (_ *messages.Task, recall func()) {
	if worker.node != c.job.Host.Node || (task.Kind != messages.Task_KIND_SCORE && task.Kind != messages.Task_KIND_GRADIENT) {
		return task, func() {}
	}
	name, pairs := loanName(c.job.ID, "pairs", c.job.Term.Number(), int64(c.calls.last)), task.Pairs
	c.job.Host.pairs.Store(name, pairs)
	task.Pairs = nil
	short := proto.CloneOf(task)
	task.Pairs, short.PairsLoan = pairs, name
	return short, func() { c.job.Host.pairs.Delete(name) }
}

// PairsOf returns a task's pairs, which nobody may change.
func (h *Host) PairsOf(task *messages.Task) ([]*messages.Pair, error) {
	if task.GetPairsLoan() == "" {
		return task.GetPairs(), nil
	}
	pairs, lent := h.pairs.Load(task.PairsLoan)
	if !lent {
		return nil, fmt.Errorf("%w: %s", errLoanGone, task.PairsLoan)
	}
	return pairs.([]*messages.Pair), nil
}
