// Package gate is p(z|x), the weight of each component for a source sentence: an
// embedding, an LSTM in each direction, mean and max pooling, and a softmax.
//
// It runs on the host. For one build, its bits depend on neither the number of
// threads nor the processor's features.
package gate

import (
	"math/rand/v2"
	"slices"

	"chorus/internal/nmt/mixture"
)

const (
	defaultWidth = 32
	// mostTokens are read from the start of a sentence.
	mostTokens = 64
)

// A Gate never changes, so it is safe for concurrent use.
type Gate struct{ state State }

// New returns a gate that gives equal priors until it has learnt.
func New(vocabulary, components int, seed uint64) *Gate {
	shape := Shape{Vocabulary: vocabulary, Width: defaultWidth, Components: components}
	size := shape.Layout().Size
	g := &Gate{State{Shape: shape, Weights: make([]float32, size), Mean: make([]float32, size), Variance: make([]float32, size)}}
	n, random := newNetwork(shape, g.state.Weights), rand.New(rand.NewPCG(seed, 0))
	scatter := func(values []float32, spread float32) {
		for i := range values {
			values[i] = spread * (2*random.Float32() - 1)
		}
	}
	scatter(n.embedding, embeddingSpread)
	for _, l := range n.directions {
		scatter(l.weight, lstmSpread)
		_, forget, _, _ := quarters(l.bias)
		for i := range forget {
			forget[i] = 1
		}
	}
	n.confidence[0] = 1
	return g
}

// Components is the number of priors that a sentence gets.
func (g *Gate) Components() int { return g.state.Shape.Components }

// LogPriors returns log p(z|x), finite and normalised, for each source by itself.
// Ids outside the vocabulary are passed over.
func (g *Gate) LogPriors(sources [][]int32) [][]float64 {
	n := newNetwork(g.state.Shape, g.state.Weights)
	priors := n.logits(sources)
	for _, logits := range priors {
		logSoftmax(logits, logits, float64(n.confidence[0]))
		if slices.ContainsFunc(logits, notFinite) {
			clear(logits)
			logSoftmax(logits, logits, 1)
		}
	}
	return priors
}

// LogPriorsOrEqual is g.LogPriors. If g is nil, so many components are equally likely.
func LogPriorsOrEqual(g *Gate, components int, sources [][]int32) [][]float64 {
	if g == nil {
		return slices.Repeat([][]float64{mixture.EqualPrior(components)}, len(sources))
	}
	return g.LogPriors(sources)
}
