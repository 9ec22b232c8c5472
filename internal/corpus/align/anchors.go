package align

import (
	"math"
	"slices"
	"sort"
)

const (
	// maxPostings is the most sentences that a clue may be in and still point to one. It keeps the search linear.
	maxPostings = 24
	// coupledTokens is how many of a sentence's commoner tokens make clues in twos.
	coupledTokens = 4
	// anchorProbability is the least probability of a translation that votes.
	anchorProbability = 0.15
	// An anchor needs another within anchorReach sentences that is at most anchorDrift off its diagonal.
	anchorReach, anchorDrift = 12, 3
)

// findAnchors returns sentences that very likely translate each other, rising on both sides, wherever they lie.
func (l *lexicon) findAnchors(source, target []sentence) []point {
	distinct, spread := make([][]token, len(target)), map[token]int{}
	for j, s := range target {
		distinct[j] = slices.Compact(slices.Sorted(slices.Values(s.tokens)))
		for _, t := range distinct[j] {
			spread[t]++
		}
	}
	postings := map[clue][]int32{}
	for j, tokens := range distinct {
		for _, c := range cluesOf(tokens, spread) {
			if list := postings[c]; len(list) <= maxPostings {
				postings[c] = append(list, int32(j))
			}
		}
	}
	var candidates []point
	votes := make([]float64, len(target))
	var voted []int32
	for i, s := range source {
		voted = voted[:0]
		for _, c := range cluesOf(l.likelyTokens(s), spread) {
			if list := postings[c]; len(list) > 0 && len(list) <= maxPostings {
				weight := math.Log(float64(len(target)) / float64(len(list)))
				for _, j := range list {
					votes[j] += weight
				}
				voted = append(voted, list...)
			}
		}
		winner, most, second := 0, 0.0, 0.0
		for _, j := range voted {
			if votes[j] > most {
				winner, most, second = int(j), votes[j], most
			} else {
				second = max(second, votes[j])
			}
			votes[j] = 0
		}
		if most > second+1 {
			candidates = append(candidates, point{i, winner})
		}
	}
	return longestChain(supported(candidates))
}

// A clue is a rare token twice, or two commoner ones, which in a long book are rare only together.
type clue [2]token

// cluesOf takes distinct tokens, and the number of the target's sentences that have each.
func cluesOf(tokens []token, spread map[token]int) (clues []clue) {
	var common []token
	for _, t := range tokens {
		if n := spread[t]; n > maxPostings {
			common = append(common, t)
		} else if n > 0 {
			clues = append(clues, clue{t, t})
		}
	}
	slices.SortStableFunc(common, func(a, b token) int { return spread[a] - spread[b] })
	for k, second := range common[:min(len(common), coupledTokens)] {
		for _, first := range common[:k] {
			clues = append(clues, clue{first, second})
		}
	}
	return clues
}

// likelyTokens returns the distinct tokens that a source sentence's translation may well have.
func (l *lexicon) likelyTokens(s sentence) []token {
	likely := slices.Clone(s.tokens)
	for _, t := range s.tokens {
		for _, translation := range l.sides[0].entry(t).translations {
			if translation.probability[s.fold()] >= anchorProbability {
				likely = append(likely, translation.token)
			}
		}
	}
	slices.Sort(likely)
	return slices.Compact(likely)
}

// supported leaves out the candidates that stand alone, as chance matches do.
func supported(candidates []point) []point {
	accompanied := make([]bool, len(candidates))
	var kept []point
	for k, p := range candidates {
		for n := k + 1; n < len(candidates) && candidates[n][0]-p[0] <= anchorReach; n++ {
			rows, columns := candidates[n][0]-p[0], candidates[n][1]-p[1]
			if columns > 0 && max(rows-columns, columns-rows) <= anchorDrift {
				accompanied[k], accompanied[n] = true, true
			}
		}
		if accompanied[k] {
			kept = append(kept, p)
		}
	}
	return kept
}

// longestChain returns the most points that rise in the target too, by patience sorting.
func longestChain(points []point) []point {
	var ends []int // the last point of the best chain of each length
	previous := make([]int, len(points))
	for k, p := range points {
		length := sort.Search(len(ends), func(n int) bool { return points[ends[n]][1] >= p[1] })
		if length > 0 {
			previous[k] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, k)
		}
		ends[length] = k
	}
	if len(ends) == 0 {
		return nil
	}
	chain := make([]point, len(ends))
	for n, k := len(ends)-1, ends[len(ends)-1]; n >= 0; n, k = n-1, previous[k] {
		chain[n] = points[k]
	}
	return chain
}
