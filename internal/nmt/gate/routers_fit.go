package gate

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"chorus/internal/nmt/assign"
)

const (
	// A round of EM splits so many sources for each component, and its routers remember about five rounds.
	roundSources, rounds, memory = 64, 48, 0.8
	// EM ends in a local optimum, so the best of several tries is kept.
	tries = 6
	// A router's estimate leans on the whole corpus as if it had seen this share of its features there.
	smoothing   = 0.1
	mostBuckets = 1 << 15
	// settlings are the passes over all sources with which the best try ends.
	settlings = 3
)

// RouterSources is how many random sources FitRouters wants for so many components.
func RouterSources(components int) int { return min(4096*components, 1<<17) }

// FitRouters returns a gate that divides the sources into equal parts, which it finds by balanced hard EM: the
// routers score some sources, the exact assignment gives each the same number, and each learns from its own.
// There must be at least a source for each component.
func FitRouters(ctx context.Context, vocabulary, components int, sources [][]int32, seed uint64) (*Gate, error) {
	sources = sources[:len(sources)/components*components]
	tokens := 1
	for _, source := range sources {
		tokens += len(source)
	}
	s := newSample(Shape{Vocabulary: vocabulary, Buckets: min(tokens, mostBuckets), Components: components}, sources)
	fits, likelihoods := make([]*fit, tries), make([]float64, tries)
	inParallel(tries, func() func(int) {
		return func(try int) { fits[try], likelihoods[try] = s.try(ctx, rand.New(rand.NewPCG(seed, uint64(try)))) }
	})
	best := fits[slices.Index(likelihoods, slices.Max(likelihoods))]
	for i := 0; i < settlings && ctx.Err() == nil; i++ {
		best.learn(s.sentences, assign.Exact(best.scoreAll(s.sentences), components), 0)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	best.balance(best.scoreAll(s.sentences))
	return &Gate{State{Shape: s.Shape, Weights: best.weights}}, nil
}

// A sample has the features of each sentence, and each feature's share of them all.
type sample struct {
	Shape
	sentences [][]int32
	shares    []float64
}

func newSample(shape Shape, sources [][]int32) *sample {
	s, total := &sample{Shape: shape, shares: make([]float64, shape.Vocabulary+shape.Buckets)}, 1.0
	for _, source := range sources {
		features := shape.appendFeatures(nil, source)
		for _, feature := range features {
			s.shares[feature]++
		}
		s.sentences, total = append(s.sentences, features), total+float64(len(features))
	}
	for feature := range s.shares {
		s.shares[feature] /= total
	}
	return s
}

// try runs EM on other sentences in each round, so that none votes for the router that has just learnt it.
// It returns the likelihood of the later rounds.
func (s *sample) try(ctx context.Context, random *rand.Rand) (_ *fit, likelihood float64) {
	f := &fit{sample: s, weights: make([]float32, s.Layout().Size), counts: make([]float32, len(s.shares)*s.Components), totals: make([]float64, s.Components)}
	f.routers = newRouters(s.Shape, f.weights)
	batches := slices.Collect(slices.Chunk(s.sentences, min(roundSources, max(1, len(s.sentences)/s.Components/8))*s.Components))
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		batch := batches[round%len(batches)]
		scores := f.scoreAll(batch)
		owners := assign.Exact(scores, s.Components)
		if round == 0 {
			random.Shuffle(len(owners), func(i, j int) { owners[i], owners[j] = owners[j], owners[i] })
		}
		for i := 0; i < len(owners) && round >= rounds/2; i++ {
			likelihood += float64(scores[i*s.Components+int(owners[i])])
		}
		f.learn(batch, owners, memory)
	}
	return f, likelihood
}

// A fit is routers that are learning.
type fit struct {
	*sample
	routers routers
	weights []float32
	// counts is [features, components], and totals has their sums.
	counts []float32
	totals []float64
}

func (f *fit) scoreAll(sentences [][]int32) []float32 {
	scores := make([]float32, len(sentences)*f.Components)
	for i, features := range sentences {
		f.routers.SumBag(row(scores, i, f.Components), features)
	}
	return scores
}

// learn is the M-step. It keeps a share of the earlier counts.
func (f *fit) learn(sentences [][]int32, owners []int32, keep float32) {
	for i := range f.counts {
		f.counts[i] *= keep
	}
	for z := range f.totals {
		f.totals[z] *= float64(keep)
	}
	for i, features := range sentences {
		for _, feature := range features {
			f.counts[int(feature)*f.Components+int(owners[i])]++
		}
		f.totals[owners[i]] += float64(len(features))
	}
	unseen := float32(math.Log(smoothing))
	for feature, share := range f.shares {
		scores := row(f.routers.Rows, feature, f.Components)
		for z, count := range row(f.counts, feature, f.Components) {
			if count > 0 {
				scores[z] = float32(math.Log(smoothing + (1-smoothing)*float64(count)/(f.totals[z]*share)))
			} else if share > 0 {
				scores[z] = unseen
			}
		}
	}
}

// balance sets the biases at which each sentence by itself prefers the component that the balanced assignment gives it.
// So translation, which has no batch to balance, routes as training does.
func (f *fit) balance(scores []float32) {
	k, biases := f.Components, f.routers.Bias
	// The bias of b may exceed that of a by the least lead that a has over b in its own sentences.
	leads := slices.Repeat([]float32{math.MaxFloat32}, k*k)
	for i, a := range assign.Exact(scores, k) {
		own := row(scores, i, k)
		for b, score := range own {
			leads[int(a)*k+b] = min(leads[int(a)*k+b], own[a]-score)
		}
	}
	// The assignment is optimal, so no cycle of leads is negative. The shortest paths to a component and from it
	// bound its bias on either side, and the middle leaves a margin.
	for i, path := range shortestPaths(leads, k) {
		biases[i%k] += path / float32(2*k)
		biases[i/k] -= path / float32(2*k)
	}
}

// shortestPaths is Floyd and Warshall's, among k nodes with no negative cycle. Rounding can make one of a cycle of zero,
// such as a repeated source gives, and every node may double that error. So edges get the slack that keeps it small.
func shortestPaths(edges []float32, k int) []float32 {
	const leastSlack, mostError = 1e-6, 0.01
	paths := make([]float32, len(edges))
	for slack := float32(0); ; slack = max(leastSlack, 4*slack) {
		for i, edge := range edges {
			paths[i] = edge + slack
		}
		for via := range k {
			for i := range paths {
				paths[i] = min(paths[i], paths[i/k*k+via]+paths[via*k+i%k])
			}
		}
		var shortestCycle float32
		for z := range k {
			shortestCycle = min(shortestCycle, paths[z*k+z])
		}
		if !(shortestCycle < -mostError) {
			return paths
		}
	}
}
