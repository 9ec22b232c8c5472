package roles

import (
	"context"
	"fmt"

	"chorus/gpu"
	"chorus/internal/nmt/assign"
	"chorus/internal/nmt/gate"
	"chorus/internal/run/settings"
	"chorus/messages"
)

// An Assigner solves Eq. 3 for a batch's scores. Those of routers it computes itself, and all that it keeps is their cache.
type Assigner struct {
	Solver     string
	Components int
	// Devices are those of its node. The routers run on the first, if that is a card.
	Devices []gpu.Device

	routers *gate.Scorer
}

var solvers = map[string]func(scores []float32, k int) []int32{
	settings.Exact: assign.Exact, settings.HillClimb: assign.HillClimb, settings.Unbalanced: assign.Unbalanced,
}

// Handle answers Assign and Routers.
func (a *Assigner) Handle(_ context.Context, in *messages.Envelope) []*messages.Envelope {
	scores, reply := in.Assign, &messages.Envelope{}
	if in.Routers != nil {
		sources := make([][]int32, len(in.Batch))
		for i, pair := range in.Batch {
			sources[i] = pair.Source
		}
		var warning error
		if scores, warning = a.scorer(in.Routers).Score(sources); warning != nil {
			reply.Warning = fmt.Sprintf("the routers cannot run on %s (%v), so the processor runs them, with the same results", a.Devices[0].Info().Name, warning)
		}
	}
	reply.Assignment = solvers[a.Solver](scores, a.Components)
	return Answer(in, reply)
}

// scorer reads the routers once, since a run fits the same ones however often it goes back.
func (a *Assigner) scorer(routers *messages.Routers) *gate.Scorer {
	if a.routers == nil {
		var card gpu.Bagger
		if len(a.Devices) > 0 {
			card, _ = a.Devices[0].(gpu.Bagger)
		}
		shape := gate.Shape{Vocabulary: int(routers.Vocabulary), Buckets: int(routers.Buckets), Components: a.Components}
		a.routers = gate.NewScorer(shape, routers.Weights, card)
	}
	return a.routers
}

// Close frees the cache.
func (a *Assigner) Close() {
	if a.routers != nil {
		a.routers.Close()
	}
	a.routers = nil
}
