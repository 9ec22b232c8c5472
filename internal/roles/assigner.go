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
	// warning goes with every answer, since any may be dropped.
	warning string
}

var solvers = map[string]func(scores []float32, k int) []int32{
	settings.Exact: assign.Exact, settings.HillClimb: assign.HillClimb, settings.Unbalanced: assign.Unbalanced,
}

// Handle answers Assign and Routers.
func (a *Assigner) Handle(_ context.Context, in *messages.Envelope) []*messages.Envelope {
	scores := in.Assign
	if in.Routers != nil {
		var cause error
		if scores, cause = a.scorer(in.Routers).Score(messages.Sources(in.Batch)); cause != nil {
			a.warning = fmt.Sprintf("the processor takes the routers over from %s, which changes no result. The cause: %v", a.Devices[0].Info().Name, cause)
		}
	}
	return Answer(in, &messages.Envelope{Assignment: solvers[a.Solver](scores, a.Components), Warning: a.warning})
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
	a.routers, a.warning = nil, ""
}
