// Package routing decides which component learns from which pair. Each strategy has a file,
// which registers it under a name from settings.Strategies.
package routing

import (
	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/messages"
)

// A Strategy divides the corpus among the components, once there are several. It has no state
// of its own. Order is the simplest, and the others embed it and replace what differs.
type Strategy interface {
	// Pairs returns the places in the corpus of the pairs that a step reads. It runs in the feeder.
	// Only a Partition has cursors.
	Pairs(step int64, cursors []int64) ([]int64, error)
	// StepsFor is the least number of steps that make so many passes over the corpus.
	StepsFor(epochs float64) int64
	// Needs says what must be computed for Assign.
	Needs() Needs
	// Scores returns what the assigner is to balance, as [pairs, components], or nil.
	Scores(Evidence) []float32
	// Assign returns each component's batch, and those of its decisions that the gate is to learn.
	Assign(Evidence) ([]Batch, run.Assignments)
	// Labels returns the component that the gate should choose for each development pair, or nil.
	Labels(dev Evidence) []int32
}

// Needs are the fields of Evidence that cost something. Routers has the pairs Balanced by routers, which the run fits first.
type Needs struct{ Scores, LogPriors, Routers bool }

// Evidence is what is known of a step's pairs.
type Evidence struct {
	Pairs   []*messages.Pair
	Cursors []int64
	// Scores are log p(y|x,z), as [pairs, components]. Computing them is the E-step.
	Scores []float32
	// LogPriors are the gate's log p(z|x).
	LogPriors [][]float64
	// Balanced is each pair's component by the assigner.
	Balanced []int32
}

// A Batch is what one component learns from in a step. It may be empty.
type Batch struct {
	Pairs   []*messages.Pair
	Weights []float32
}

// Add gives the component a pair, at a weight in its loss.
func (b *Batch) Add(pair *messages.Pair, weight float32) {
	b.Pairs, b.Weights = append(b.Pairs, pair), append(b.Weights, weight)
}

// A Partition is a Strategy whose components own parts of the corpus that differ in size. So each
// counts its own epochs, is validated on its own development pairs, and finishes in its own time.
// A component's cursor counts the batches that it has had, or is Finished.
type Partition interface {
	Strategy
	// PartEpochs is the number of passes that component z has made at a cursor.
	PartEpochs(z int, cursor int64) float64
	// PartSteps is the least cursor that makes so many passes.
	PartSteps(z int, epochs float64) int64
	// Sample returns the components of up to so many random pairs.
	Sample(pairs int, seed uint64) run.Assignments
}

// Finished is the cursor of a component that takes no more pairs.
const Finished = -1

// A Corpus is what a strategy is made from.
type Corpus struct {
	Order
	// Topics is there if the settings split by topic.
	Topics Topics
}

var strategies = map[string]func(Corpus) Strategy{}

func register(name string, newStrategy func(Corpus) Strategy) { strategies[name] = newStrategy }

// New returns the strategy of a run's settings.
func New(s settings.Settings, data *store.Data, topics Topics) Strategy {
	order := NewOrder(s, data)
	if s.Components == 1 {
		return order
	}
	return strategies[s.Strategy](Corpus{order, topics})
}
