package rerank

import (
	"cmp"
	"math"
	"slices"

	"chorus/internal/nmt/metrics"
)

// A candidate is an entry as tuning sees it.
type candidate struct {
	features []float64
	counts   *metrics.BLEU
}

// A sentence has at least one candidate.
type sentence []candidate

// best breaks ties as List.rank does.
func (s sentence) best(weights []float64) *metrics.BLEU {
	return slices.MaxFunc(s, func(a, b candidate) int { return cmp.Compare(dot(weights, a.features), dot(weights, b.features)) }).counts
}

func corpusBLEU(sentences []sentence, weights []float64) float64 {
	var total metrics.BLEU
	for _, s := range sentences {
		total.Merge(s.best(weights))
	}
	return total.Score()
}

// A segment is a candidate's weighted sum as a function of the step, height + step·slope.
type segment struct {
	height, slope float64
	from          float64 // the step at which it becomes the highest
	counts        *metrics.BLEU
}

// envelope returns the candidates that win as the step goes from -∞ to +∞. It reuses buffer.
func (s sentence) envelope(weights, direction []float64, buffer []segment) []segment {
	all := buffer[:0]
	for _, c := range s {
		all = append(all, segment{dot(weights, c.features), dot(direction, c.features), math.Inf(-1), c.counts})
	}
	slices.SortStableFunc(all, func(a, b segment) int { return cmp.Compare(a.slope, b.slope) })
	winners := all[:1]
	for _, next := range all[1:] {
		if last := winners[len(winners)-1]; next.slope == last.slope && next.height <= last.height {
			continue
		}
		for len(winners) > 0 {
			last := winners[len(winners)-1]
			// A higher parallel line crosses at -∞.
			if next.from = (last.height - next.height) / (next.slope - last.slope); next.from > last.from {
				break
			}
			winners = winners[:len(winners)-1]
		}
		winners = append(winners, next)
	}
	return winners
}

// lineSearch returns the step at which weights + step·direction has the highest
// corpus BLEU, and that BLEU (Och 2003). BLEU changes only where a sentence's winner
// does, so one sweep over those places sees every value. Of equal steps it takes the shortest.
func lineSearch(sentences []sentence, weights, direction []float64) (step, bleu float64) {
	type change struct {
		at      float64
		out, in *metrics.BLEU
	}
	var changes []change
	var total metrics.BLEU
	var winners []segment
	for _, s := range sentences {
		winners = s.envelope(weights, direction, winners)
		total.Merge(winners[0].counts)
		for i, winner := range winners[1:] {
			changes = append(changes, change{winner.from, winners[i].counts, winner.counts})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })

	bleu = math.Inf(-1)
	consider := func(low, high float64) {
		if inside, ok := pointIn(low, high); ok {
			if score := total.Score(); score > bleu || score == bleu && math.Abs(inside) < math.Abs(step) {
				step, bleu = inside, score
			}
		}
	}
	low := math.Inf(-1)
	for _, c := range changes {
		consider(low, c.at)
		total.Remove(c.out)
		total.Merge(c.in)
		low = c.at
	}
	consider(low, math.Inf(1))
	return step, bleu
}

// pointIn returns a step well inside an interval. It refuses an interval that only
// rounding has opened, where several changes fall on one point.
func pointIn(low, high float64) (step float64, ok bool) {
	const narrowest = 1e-9
	switch open, endless := math.IsInf(low, -1), math.IsInf(high, 1); {
	case open && endless:
		step = 0
	case open:
		step = high - max(1, math.Abs(high))
	case endless:
		step = low + max(1, math.Abs(low))
	default:
		step = (low + high) / 2
	}
	return step, inRange(step) && high-low > narrowest*max(1, math.Abs(step))
}
