// Package gate is p(z|x), the weight of each component for a source sentence. A gate is either
// routers, which decide how the corpus is divided, or the paper's network, which learns how it has
// been: an embedding, an LSTM in each direction, mean and max pooling, and a softmax.
//
// It runs on the host, but a Scorer can run routers on a card. For one build, its bits depend on
// neither that, the number of threads nor the processor's features.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

const (
	defaultWidth = 32
	// mostTokens are read from the start of a sentence.
	mostTokens = 64
)

// A Gate never changes, so it is safe for concurrent use.
type Gate struct{ state State }

// New returns a network that gives equal priors until it has learnt.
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
	var priors [][]float64
	confidence := 1.0
	if g.Routes() {
		priors = newRouters(g.state.Shape, g.state.Weights).logits(sources)
	} else {
		n := newNetwork(g.state.Shape, g.state.Weights)
		priors, confidence = n.logits(sources), float64(n.confidence[0])
	}
	for _, logits := range priors {
		logSoftmax(logits, logits, confidence)
		if slices.ContainsFunc(logits, notFinite) {
			clear(logits)
			logSoftmax(logits, logits, 1)
		}
	}
	return priors
}

// Routes reports whether g is routers. It may be nil.
func (g *Gate) Routes() bool { return g != nil && g.state.Shape.Routes() }

// Needed asks TopLogPriors for the components that a sentence needs. Under routers that is the likeliest, which has
// learnt from its like, and the runner-up if they are in doubt. Under a network it is all.
const Needed = 0

// leastRunnerUp is the share of the likeliest's weight from which routers are in doubt.
const leastRunnerUp = 0.5

// TopLogPriors is g.LogPriors, given that a source's component is among its top likeliest. If g is nil, so many
// components are equally likely.
func TopLogPriors(g *Gate, components, top int, sources [][]int32) [][]float64 {
	if g == nil {
		return slices.Repeat([][]float64{mixture.EqualPrior(components)}, len(sources))
	}
	logPriors := g.LogPriors(sources)
	for i, logPrior := range logPriors {
		logPriors[i] = mixture.Likeliest(logPrior, cmp.Or(top, g.needed(logPrior)))
	}
	return logPriors
}

func (g *Gate) needed(logPrior []float64) int {
	if !g.Routes() {
		return len(logPrior)
	}
	if sorted := slices.Sorted(slices.Values(logPrior)); len(sorted) > 1 && sorted[len(sorted)-2]-sorted[len(sorted)-1] >= math.Log(leastRunnerUp) {
		return 2
	}
	return 1
}

// maxWidth bounds what a stored shape can make a reader allocate.
const maxWidth = 1 << 10

// A Shape fixes the sizes of a gate's parameters.
type Shape struct {
	Vocabulary int `json:"vocabulary"`
	// Width is that of a network's embedding and of each direction's state. Routers have Buckets instead.
	Width      int `json:"width,omitempty"`
	Buckets    int `json:"buckets,omitempty"`
	Components int `json:"components"`
}

// Routes reports whether it is the shape of routers, which never learn again.
func (s Shape) Routes() bool { return s.Buckets != 0 }

// Check reports whether a gate can have this shape.
func (s Shape) Check() error {
	network, routers := s.Width >= 1 && s.Width <= maxWidth && s.Buckets == 0, s.Width == 0 && s.Buckets >= 1 && s.Buckets <= mostBuckets
	if s.Vocabulary < 1 || s.Components < 1 || (!network && !routers) {
		return fmt.Errorf("no gate has %d ids, a width of %d, %d buckets and %d components", s.Vocabulary, s.Width, s.Buckets, s.Components)
	}
	return nil
}

// Layout places the parameters in a flat vector, without gaps.
func (s Shape) Layout() *transformer.Layout {
	var l transformer.Layout
	add := func(name string, rows, cols int) {
		l.Parameters = append(l.Parameters, transformer.Parameter{Name: name, Rows: rows, Cols: cols, Offset: l.Size})
		l.Size += rows * cols
	}
	if s.Routes() {
		add("routers.scores", s.Vocabulary+s.Buckets, s.Components)
		add("routers.bias", 1, s.Components)
		return &l
	}
	add("embedding", s.Vocabulary, s.Width)
	for _, direction := range []string{"forward", "backward"} {
		add(direction+".weight", 2*s.Width, 4*s.Width)
		add(direction+".bias", 1, 4*s.Width)
	}
	add("output.weight", 4*s.Width, s.Components)
	add("output.bias", 1, s.Components)
	add("confidence", 1, 1)
	return &l
}

// State is all that a gate is. Its vectors have the layout of its shape.
type State struct {
	Shape   Shape
	Weights []float32
	// Mean and Variance are Adam's moments after so many Updates.
	Mean, Variance []float32
	Updates        int64
}

// State shares the gate's memory, which the caller must not change.
func (g *Gate) State() State { return g.state }

// Restore returns the gate with a state, whose memory it takes over. Moments that
// are nil stand for zeros.
func Restore(s State) (*Gate, error) {
	if err := s.Shape.Check(); err != nil {
		return nil, err
	}
	size := s.Shape.Layout().Size
	if s.Mean == nil && s.Variance == nil {
		s.Mean, s.Variance = make([]float32, len(s.Weights)), make([]float32, len(s.Weights))
	}
	for _, values := range [][]float32{s.Weights, s.Mean, s.Variance} {
		if len(values) != size {
			return nil, fmt.Errorf("the gate has %d values but its shape needs %d", len(values), size)
		}
		if slices.ContainsFunc(values, notFinite) {
			return nil, errors.New("the gate has a value that is not finite")
		}
	}
	if s.Updates < 0 || slices.Min(s.Variance) < 0 {
		return nil, errors.New("the gate has a negative update count or variance")
	}
	return &Gate{s}, nil
}
