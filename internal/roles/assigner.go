package roles

import (
	"context"

	"chorus/internal/nmt/assign"
	"chorus/internal/run/settings"
	"chorus/messages"
)

// An Assigner solves Eq. 3 for a batch's scores. It has no state.
type Assigner struct {
	Solver     string
	Components int
}

var solvers = map[string]func(scores []float32, k int) []int32{
	settings.Exact: assign.Exact, settings.HillClimb: assign.HillClimb, settings.Unbalanced: assign.Unbalanced,
}

// Handle answers Assign.
func (a Assigner) Handle(_ context.Context, in *messages.Envelope) []*messages.Envelope {
	assignment := solvers[a.Solver](in.Assign, a.Components)
	return Answer(in, &messages.Envelope{Assignment: assignment})
}

// Close has nothing to free.
func (Assigner) Close() {}
