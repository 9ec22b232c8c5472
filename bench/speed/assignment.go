package speed

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"chorus/bench/must"
	"chorus/internal/nmt/assign"
)

// A profile gives component z's score for a pair whose typical score is base.
type profile struct {
	name  string
	score func(r *rand.Rand, base float64, z int) float64
}

var profiles = []profile{
	{"even", func(r *rand.Rand, base float64, _ int) float64 { return base + r.NormFloat64() }},
	{"lopsided", func(r *rand.Rand, base float64, z int) float64 {
		if z == 0 {
			return base/2 + r.Float64()
		}
		return base - r.Float64()
	}},
}

func compareSolvers(b *bench) {
	const k, share = 10, 100_000
	for _, p := range profiles {
		random, scores := rand.New(rand.NewPCG(3, 3)), make([]float32, 0, k*share*k)
		for range k * share {
			base := -5 - 40*random.ExpFloat64()
			for z := range k {
				scores = append(scores, float32(p.score(random, base, z)))
			}
		}
		seconds, sums := [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{}
		for range b.rounds {
			for i, solve := range []func([]float32, int) []int32{assign.Exact, assign.HillClimb} {
				must.Do(b.Context.Err())
				start := time.Now()
				components := solve(scores, k)
				seconds[i] = min(seconds[i], time.Since(start).Seconds())
				sums[i] = must.Get(balancedSum(scores, k, components))
			}
		}
		b.add(row{
			work: fmt.Sprintf("exact assignment, K=10, B=100,000, %s scores", p.name), ours: fmt.Sprintf("%.2f s", seconds[0]), theirs: fmt.Sprintf("%.2f", seconds[1]),
			ratio: seconds[1] / seconds[0], goal: fasterAndNoWorse, worse: sums[0] < sums[1],
			note: fmt.Sprintf("The exact sum is %.3f, and hill climbing's %.3f.", sums[0], sums[1]),
		})
	}
}

// balancedSum adds up the chosen scores, if every component has an equal share.
func balancedSum(scores []float32, k int, components []int32) (sum float64, _ error) {
	counts := make([]int, k)
	for pair, z := range components {
		sum += float64(scores[pair*k+int(z)])
		counts[z]++
	}
	for _, count := range counts {
		if count != len(scores)/(k*k) {
			return 0, fmt.Errorf("a solver gave the components %v pairs", counts)
		}
	}
	return sum, nil
}
