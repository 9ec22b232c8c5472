package devicetest

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"chorus/gpu"
)

// plainTopKRounds come before those with a fusion.
const plainTopKRounds = 48

var fusedWeights = []float32{0, 0.1, 0.5, 2}

// A choice is what a TopK has beside its mixture.
type choice struct {
	picks, firstRanked int
	fused              matrix // nil for none
	fusedWeight        float32
	sampler            gpu.Sampler
}

// topK runs the operation, checks all but the ranking, and returns the picks
// with the reference's fused scores for every token.
func (c *trial) topK(logits, logWeights matrix, how choice) (ids, mixed matrix) {
	picks, firstRanked, drawn := how.picks, how.firstRanked, how.sampler.Randoms.Present()
	rows, components, vocabulary := len(logWeights), len(logWeights[0]), len(logits[0])
	chosen, scores, logProbs := c.place(c.device, gpu.Int32, rows, picks, nil), c.output(rows, picks), c.output(rows, picks*components)
	op := gpu.TopK{
		Logits: c.input(logits).changing().Tensor, LogWeights: c.input(logWeights).Tensor, FirstRanked: firstRanked,
		IDs: chosen.Tensor, Scores: scores.Tensor, LogProbs: logProbs.Tensor, Sampler: how.sampler,
	}
	var fusedLogProbs *operand
	if how.fused != nil {
		fusedLogProbs = c.output(rows, picks)
		op.Fusion = gpu.Fusion{Logits: c.input(how.fused).changing().Tensor, Weight: how.fusedWeight, LogProbs: fusedLogProbs.Tensor}
	}
	c.device.TopK(op)
	ids = c.read(chosen)
	for r, row := range ids {
		for n, id := range row {
			if drawn && how.sampler.MayEnd && id == 0 {
				continue
			}
			if (n == 0 && id != 0) || (n > 0 && int(id) < firstRanked) || int(id) >= vocabulary || slices.Index(row, id) != n {
				c.failf("row %d picks %v of %d tokens, ranking from %d", r, row, vocabulary, firstRanked)
			}
		}
	}
	own := logSoftmax(logits)
	mixed = fill(rows, vocabulary, func(r, id int) float64 {
		return logSumExp(fill(1, components, func(_, z int) float64 { return logWeights[r][z] + own[z*rows+r][id] })[0])
	})
	c.expect("Scores", scores, ids.mapped(func(r, _ int, id float64) float64 { return mixed[r][int(id)] }))
	c.expect("LogProbs", logProbs, fill(rows, picks*components, func(r, col int) float64 {
		return own[col%components*rows+r][int(ids[r][col/components])]
	}))
	if how.fused == nil {
		return ids, mixed
	}
	fused := logSoftmax(how.fused)
	c.expect("Fusion.LogProbs", fusedLogProbs, ids.mapped(func(r, _ int, id float64) float64 { return fused[r][int(id)] }))
	return ids, mixed.mapped(func(r, id int, score float64) float64 { return score + float64(how.fusedWeight)*fused[r][id] })
}

// ranking returns the ids from first on, best first, with ties to the lower.
func ranking(scores []float64, first int) []int {
	var ids []int
	for id := first; id < len(scores); id++ {
		ids = append(ids, id)
	}
	slices.SortStableFunc(ids, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return ids
}

func checkTopK(c *trial) {
	rows, components, vocabulary := c.size(12), 1+c.option(4), 1+c.size(300)
	if c.round%7 == 0 {
		vocabulary += 4000
	}
	picks := c.size(min(vocabulary, 17))
	how := choice{picks: picks, firstRanked: c.size(vocabulary - picks + 1)}
	// In the sharpest distributions, all but a few probabilities underflow.
	deviation := []float64{0.1, 4, 150}[c.option(3)]
	logWeights := c.normal(rows, components, deviation).mapped(func(r, z int, x float64) float64 {
		if z == 1 && r%4 == 1 {
			return -inf
		}
		return -math.Abs(x)
	})
	logits := c.normal(components*rows, vocabulary, deviation)
	if c.round >= plainTopKRounds {
		how.fused, how.fusedWeight = c.normal(rows, vocabulary, deviation), fusedWeights[c.rand.IntN(len(fusedWeights))]
	}
	ids, mixed := c.topK(logits, logWeights, how)
	for r, row := range ids {
		for n, best := range ranking(mixed[r], how.firstRanked)[:picks-1] {
			// Scores that differ only by rounding may come in either order.
			if got, want := mixed[r][int(row[n+1])], mixed[r][best]; math.Abs(got-want) > 2e-6*(1+math.Abs(want)) {
				c.failf("row %d ranks token %v (%v) at %d, want token %d (%v)", r, row[n+1], got, n+1, best, want)
			}
		}
	}
}

func checkTopKTies(c *trial) {
	rows, components, vocabulary, picks := c.size(6), 1+c.option(3), 20+c.size(500), 1+c.size(16)
	gap := []float64{1, 200}[c.option(2)]
	levels := fill(rows, vocabulary, func(int, int) float64 { return math.Floor(c.rand.ExpFloat64()) })
	logits := fill(components*rows, vocabulary, func(r, id int) float64 { return gap * float64(1+r/rows) * levels[r%rows][id] })
	ids, _ := c.topK(logits, fill(rows, components, func(int, int) float64 { return -1 }), choice{picks: picks, firstRanked: 2})
	for r, row := range ids {
		for n, best := range ranking(levels[r], 2)[:picks-1] {
			if int(row[n+1]) != best {
				c.failf("row %d picks %v, want token %d at %d", r, row, best, n+1)
			}
		}
	}
}

func checkTopKNaN(c *trial) {
	const rows, vocabulary = 6, 45
	components := 1 + c.option(3)
	logits, logWeights := c.normal(components*rows, vocabulary, 1), c.normal(rows, components, 1)
	logits[0][c.rand.IntN(vocabulary)], logits[1][c.rand.IntN(vocabulary)], logWeights[2][0] = nan, inf, nan
	logits[3], logWeights[4] = slices.Repeat([]float64{nan}, vocabulary), slices.Repeat([]float64{-inf}, components)
	c.topK(logits, logWeights, choice{picks: c.size(vocabulary - 2), firstRanked: 3})

	how := choice{picks: c.size(vocabulary - 2), firstRanked: 3, fused: c.normal(rows, vocabulary, 1), fusedWeight: 0.5}
	how.fused[5][c.rand.IntN(vocabulary)] = nan
	c.topK(logits, logWeights, how)
	how.picks, how.sampler = 2, gpu.Sampler{Randoms: c.ints(c.between(rows, 0, 1<<30)).Tensor, Temperature: 1}
	c.topK(logits, logWeights, how)
}

func checkSampler(c *trial) {
	rows, components, vocabulary := 2+c.size(20), c.size(3), 2+c.size(300)
	deviation := []float64{0.1, 4, 150}[c.option(3)]
	how := choice{picks: 2, firstRanked: c.size(2)}
	if c.flag() {
		how.fused, how.fusedWeight = c.normal(rows, vocabulary, deviation), fusedWeights[c.rand.IntN(len(fusedWeights))]
	}
	randoms := fill(1, rows, func(int, int) float64 { return float64(int32(c.rand.Uint32())) })
	randoms[0][0], randoms[0][1] = 0, -1 // the first and the last
	how.sampler = gpu.Sampler{Randoms: c.ints(randoms).Tensor, MayEnd: c.flag(), Temperature: []float32{1, 1, 0.5, 3}[c.option(4)]}
	logits := c.normal(components*rows, vocabulary, deviation)
	for z := range components {
		logits[z*rows+2][0] += 100 // all that is left, without token 0, underflows
	}
	ids, scores := c.topK(logits, c.normal(rows, components, 1), how)
	for r := range ids {
		c.expectWinner(int(ids[r][1]), scores[r], randoms[0][r], how, 1e-4)
	}
}

// checkSamplerTail draws from 40,000 tokens that are each too unlikely to change a Float32 sum.
func checkSamplerTail(c *trial) {
	const rows, vocabulary, logTail = 4, 40_000, -18
	logits := fill(rows, vocabulary, func(_, id int) float64 { return logTail * float64(min(id, 1)) })
	tail := int(vocabulary * math.Exp(logTail) * (1 << 32) * 0.99)
	randoms := c.between(rows, -tail, 0)
	how := choice{picks: 2, firstRanked: 1, sampler: gpu.Sampler{Randoms: c.ints(randoms).Tensor, MayEnd: true, Temperature: 1}}
	ids, scores := c.topK(logits, zeros(rows, 1), how)
	for r := range ids {
		c.expectWinner(int(ids[r][1]), scores[r], randoms[0][r], how, 1e-8)
	}
}

// expectWinner checks that a token's part holds the random point, or lies within slack of it.
func (c *trial) expectWinner(winner int, scores []float64, random float64, how choice, slack float64) {
	c.t.Helper()
	logParts := matrix{scores}.mapped(func(_, id int, score float64) float64 {
		if id < how.firstRanked && (id > 0 || !how.sampler.MayEnd) {
			return -inf
		}
		return score / float64(how.sampler.Temperature)
	})
	parts := logSoftmax(logParts).mapped(func(_, _ int, x float64) float64 { return math.Exp(x) })[0]
	start := floats.Sum(parts[:winner])
	point := (float64(uint32(int32(random))) + 0.5) / (1 << 32)
	if end := start + parts[winner]; !(point >= start-slack && point <= end+slack && parts[winner] > 1e-20) {
		c.failf("token %d, whose part is from %v to %v, wins at %v", winner, start, end, point)
	}
}
