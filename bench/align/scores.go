package align

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/corpus/align"
)

var thresholds = []float64{0.3, 0.4, 0.5, 0.6, 0.7}

// measureScores spoils a fifth of each file's pairs, learns from the result, and prints what each threshold keeps.
// Half of the spoilt pairs get the next row's target, as after a slip, and half get that of any row.
func (b *bench) measureScores(files []string) {
	fmt.Printf("%% kept of true / shifted / random pairs, at %v\n", thresholds)
	for _, path := range files {
		pairs := must.Get(harness.ReadPairs(b.Context, path))
		const kinds = 3
		random, noisy, kindOf := rand.New(rand.NewPCG(b.seed, 0)), slices.Clone(pairs), make([]int, len(pairs))
		for i := range noisy {
			if kind := random.IntN(10); kind == 1 || kind == 2 {
				other := [kinds]int{1: (i + 1) % len(pairs), 2: random.IntN(len(pairs))}[kind]
				if pairs[other].Target != pairs[i].Target && pairs[other].Source != pairs[i].Source {
					noisy[i].Target, kindOf[i] = pairs[other].Target, kind
				}
			}
		}
		scorer := must.Get(align.NewScorer(b.Context, noisy, from, to))
		var scores [kinds][]float64
		for i, p := range noisy {
			scores[kindOf[i]] = append(scores[kindOf[i]], scorer.Score(p.Source, p.Target))
		}
		fmt.Printf("%-20s", filepath.Base(path))
		for _, threshold := range thresholds {
			fmt.Printf(" | %5.1f / %2.0f / %2.0f", kept(scores[0], threshold), kept(scores[1], threshold), kept(scores[2], threshold))
		}
		fmt.Println()
	}
}

func kept(scores []float64, threshold float64) (percent float64) {
	for _, score := range scores {
		if score >= threshold {
			percent += 100 / float64(len(scores))
		}
	}
	return percent
}
