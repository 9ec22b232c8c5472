package topics

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// The moves of the alignment. The first nearJumps go from longestBack places back to four ahead. They wrap around the
// sentence, so their probabilities need no normalising by its length, and the M-step is exact.
const (
	longestBack = 3
	nearJumps   = 8
	farJump     = nearJumps     // to any source word, all equally likely
	nullJump    = nearJumps + 1 // the null word emits, and the position is kept
	jumpPrior   = 1.0           // pseudo-count of each move
)

// jumps holds a probability, or an expected count, for each move.
type jumps [nullJump + 1]float64

// estimateJumps returns the probabilities that maximise the counts' likelihood plus logPrior.
func estimateJumps(counts jumps) jumps {
	floats.AddConst(jumpPrior, counts[:])
	return jumps(normalise(counts[:]))
}

func (p *jumps) logPrior() (sum float64) {
	for _, probability := range p {
		sum += jumpPrior * math.Log(probability)
	}
	return sum
}

// trellis is the scratch space of forward-backward.
type trellis struct {
	emissions []float64 // by cell; the caller fills it
	forward   []float64 // [target+1][source], each row summing to one
	arrivals  []float64 // [target][source]: the forward mass that comes by a jump and emits
	scales    []float64
	backward  []float64
	ring      []float64
}

// align sets the pair's q(a) to the posterior under t.emissions, adds the expected moves to counts, and returns the
// log-likelihood of the target. It takes constant time for each cell. The walk starts at the last word, just before the first.
func (t *trellis) align(s *pair, p, counts *jumps) float64 {
	n, m := len(s.source), len(s.target)
	if n == 0 {
		return t.alignToNull(s)
	}
	t.forward, t.arrivals, t.scales = zeroed(t.forward, (m+1)*n), zeroed(t.arrivals, m*n), zeroed(t.scales, m)
	t.backward, t.ring = zeroed(t.backward, n), zeroed(t.ring, n+nearJumps-1)
	far, logLikelihood := p[farJump]/float64(n), 0.0

	t.forward[n-1] = 1
	for j := range m {
		before, after, arrivals := t.forward[j*n:][:n], t.forward[(j+1)*n:][:n], t.arrivals[j*n:][:n]
		emissions := t.emissions[j*(n+1):][:n+1]
		stay, total := p[nullJump]*emissions[n], 0.0
		t.unroll(before, nearJumps-1-longestBack)
		for i := range after {
			from := (*[nearJumps]float64)(t.ring[i:])
			near := (p[0]*from[7] + p[1]*from[6]) + (p[2]*from[5] + p[3]*from[4]) +
				((p[4]*from[3] + p[5]*from[2]) + (p[6]*from[1] + p[7]*from[0]))
			arrivals[i] = (near + far) * emissions[i]
			after[i] = arrivals[i] + stay*before[i]
			total += after[i]
		}
		t.scales[j] = 1 / total
		for i := range after {
			after[i] *= t.scales[j]
		}
		logLikelihood += math.Log(total)
	}

	backward := t.backward
	for i := range backward {
		backward[i] = 1
	}
	for j := m - 1; j >= 0; j-- {
		before, arrivals, scale := t.forward[j*n:][:n], t.arrivals[j*n:][:n], t.scales[j]
		emissions, aligned := t.emissions[j*(n+1):][:n+1], s.aligned[j*(n+1):][:n+1]
		onward := t.forward[(j+1)*n:][:n] // that row has served
		stay, anywhere, null := p[nullJump]*emissions[n]*scale, 0.0, 0.0
		for i, rest := range backward {
			aligned[i] = float32(arrivals[i] * rest * scale)
			onward[i] = emissions[i] * rest * scale
			anywhere += far * onward[i]
			null += before[i] * stay * rest
		}
		aligned[n] = float32(null)
		counts[nullJump] += null
		counts[farJump] += anywhere
		t.unroll(onward, longestBack)
		for i, mass := range before {
			rest := anywhere + stay*backward[i]
			for move, to := range (*[nearJumps]float64)(t.ring[i:]) {
				rest += p[move] * to
				counts[move] += mass * p[move] * to
			}
			backward[i] = rest
		}
	}
	return logLikelihood
}

// alignToNull handles an empty source, where there is no move to choose.
func (t *trellis) alignToNull(s *pair) (logLikelihood float64) {
	for j := range s.target {
		s.aligned[j] = 1
		logLikelihood += math.Log(t.emissions[j])
	}
	return logLikelihood
}

// unroll fills the ring with the row, repeated as needed and beginning lead places before its start.
func (t *trellis) unroll(row []float64, lead int) {
	filled := copy(t.ring, row[(len(row)-lead%len(row))%len(row):])
	for filled < len(t.ring) {
		filled += copy(t.ring[filled:], row)
	}
}
