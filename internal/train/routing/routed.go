package routing

import (
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

func init() {
	register(settings.Routed, func(c Corpus) Strategy {
		if c.Everyone {
			return c.Order
		}
		return routed{c.Order}
	})
}

// routed is hardEM with the scores of routers, which read only the source. So an E-step costs next to
// nothing, needs no component's weights, and divides the corpus in a way that translation can follow.
type routed struct{ Order }

func (routed) Needs() Needs { return Needs{Routers: true} }

func (r routed) Assign(e Evidence) ([]Batch, run.Assignments) { return hardEM(r).Assign(e) }

// RouterSample returns the places of so many random pairs, for routers to learn from.
func (o Order) RouterSample(pairs int) (indexes []int64) {
	for position := range int64(pairs) {
		r, place := o.draw(o.Ranges, position, run.KeyRouters, 0)
		indexes = append(indexes, o.Ranges[r].First+place)
	}
	return indexes
}
