package transfer

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"chorus/messages"
)

// SharePairs returns a task without its pairs, which a worker on this node then reads in place.
// A GPU would otherwise wait for milliseconds while they are encoded and carried.
func (e *Exchange) SharePairs(name string, task *messages.Task) *messages.Task {
	pairs := task.Pairs
	e.pairs.Store(name, pairs)
	task.Pairs = nil
	short := proto.CloneOf(task)
	task.Pairs, short.SharedPairs = pairs, name
	return short
}

// ReleasePairs undoes SharePairs.
func (e *Exchange) ReleasePairs(name string) { e.pairs.Delete(name) }

// PairsOf returns a task's pairs, which nobody may change.
func (e *Exchange) PairsOf(task *messages.Task) ([]*messages.Pair, error) {
	if task.GetSharedPairs() == "" {
		return task.GetPairs(), nil
	}
	pairs, shared := e.pairs.Load(task.SharedPairs)
	if !shared {
		return nil, fmt.Errorf("%w: %s", ErrGone, task.SharedPairs)
	}
	return pairs.([]*messages.Pair), nil
}
