package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"chorus/internal/nmt/assign"
)

// planted draws sources from so many domains. Each has tokens of its own, and all share as many again.
func planted(random *rand.Rand, domains []int, n int) (sources [][]int32, from []int) {
	const own = 20
	for range n {
		domain, source := domains[random.IntN(len(domains))], make([]int32, 6+random.IntN(20))
		for i := range source {
			source[i] = int32(random.IntN(own) + own*(domain+1)*random.IntN(2))
		}
		sources, from = append(sources, source), append(from, domain)
	}
	return sources, from
}

func routesOf(g *Gate, sources [][]int32) (routes []int) {
	for _, logPrior := range g.LogPriors(sources) {
		routes = append(routes, slices.Index(logPrior, slices.Max(logPrior)))
	}
	return routes
}

func TestRoutersFindPlantedDomains(t *testing.T) {
	for seed := range uint64(4) {
		random, domains := rand.New(rand.NewPCG(seed, 0)), []int{0, 1, 2, 3, 4}[:2+seed]
		sources, _ := planted(random, domains, 4000)
		g, err := FitRouters(t.Context(), 120, len(domains), sources, seed)
		if err != nil {
			t.Fatal(err)
		}
		fresh, from := planted(random, domains, 1000)
		counts, right := make([]int, len(domains)*len(domains)), 0
		for i, z := range routesOf(g, fresh) {
			counts[z*len(domains)+from[i]]++
		}
		for own := range slices.Chunk(counts, len(domains)) {
			right += slices.Max(own)
		}
		if right < 930 {
			t.Errorf("seed %d: only %d of 1000 new sources went with their domain: %v", seed, right, counts)
		}
	}
}

func TestRoutersDivideAnUnevenCorpusEvenly(t *testing.T) {
	for seed := range uint64(4) {
		k := 2 + int(seed)
		sources, _ := planted(rand.New(rand.NewPCG(seed, 0)), []int{0, 0, 0, 0, 0, 0, 1}, 600*k)
		g, err := FitRouters(t.Context(), 120, k, sources, seed)
		if err != nil {
			t.Fatal(err)
		}
		sizes := make([]int, k)
		for _, z := range routesOf(g, sources) {
			sizes[z]++
		}
		if slices.Min(sizes) < 598 || slices.Max(sizes) > 602 {
			t.Errorf("seed %d: with no assigner, the components get %v sources", seed, sizes)
		}
	}
}

func TestBiasesSurviveRepeatedSourcesAmongManyComponents(t *testing.T) {
	const k, distinct = 256, 30
	random, sources := rand.New(rand.NewPCG(1, 0)), make([]float32, distinct*k)
	for i := range sources {
		sources[i] = float32(10 * random.NormFloat64())
	}
	var scores []float32
	for range 4 * k {
		scores = append(scores, row(sources, random.IntN(distinct), k)...)
	}
	f := &fit{sample: &sample{Shape: Shape{Components: k}}, routers: newRouters(Shape{Components: k}, make([]float32, k))}
	f.balance(scores)
	for i, owner := range assign.Exact(scores, k) {
		own := slices.Clone(row(scores, i, k))
		for z, bias := range f.routers.Bias {
			own[z] += bias
		}
		if behind := slices.Max(own) - own[owner]; !(behind < 0.05) {
			t.Fatalf("source %d prefers another component to its own by %g", i, behind)
		}
	}
}

func TestRoutersOfNextToNothing(t *testing.T) {
	for _, sources := range [][][]int32{{{}, {}, {}}, {{1}, {1}, {1}, {1}}, {{-1}, {99}, {2, 3}}} {
		g, err := FitRouters(t.Context(), 5, 3, sources, 1)
		if err == nil {
			_, err = Restore(g.State())
		}
		if err != nil || len(g.LogPriors([][]int32{nil, {4, 99}})) != 2 {
			t.Errorf("%v: %v", sources, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := FitRouters(ctx, 5, 2, [][]int32{{1}, {2}}, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancellation: %v", err)
	}
}
