package devicetest

import (
	"math"
	"slices"

	"chorus/gpu"
)

const (
	// An element may be off by these shares of itself and of its tensor's largest.
	relativeError = 1e-4
	absoluteError = 2e-5
	// roundingError is the further share that one rounding to BFloat16's 8 bits may cost.
	roundingError = 1.0 / (1 << 8)
)

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// expect compares a result with its reference, to the precision of its kind.
func (c *trial) expect(name string, o *operand, want matrix) {
	c.t.Helper()
	c.expectAtScale(name, o, want, 1)
}

// expectAtScale is for a result that is a difference of terms as large as scale.
func (c *trial) expectAtScale(name string, o *operand, want matrix, scale float64) {
	c.t.Helper()
	c.expectWithin(name, o, want, scale, nil)
}

// expectAfterRounding is for a result whose terms may each have been stored in the
// working kind. terms holds the sum of their sizes for each element, or is nil.
func (c *trial) expectAfterRounding(name string, o *operand, want, terms matrix) {
	c.t.Helper()
	c.expectWithin(name, o, want, 1, terms)
}

// Where the reference is NaN, anything that is not finite will do.
func (c *trial) expectWithin(name string, o *operand, want matrix, scale float64, terms matrix) {
	c.t.Helper()
	for _, x := range slices.Concat(want...) {
		if finite(x) {
			scale = max(scale, math.Abs(x))
		}
	}
	c.compare(name, c.read(o), want, func(r, col int, got, want float64) bool {
		if !finite(want) {
			return got == want || (math.IsNaN(want) && !finite(got))
		}
		bound := relativeError*math.Abs(want) + absoluteError*scale
		if terms != nil && c.kind == gpu.BFloat16 && finite(terms[r][col]) {
			bound += roundingError * terms[r][col]
		}
		if o.Kind == gpu.BFloat16 {
			bound += roundingError * (math.Abs(want) + bound)
		}
		return math.Abs(got-want) <= bound
	})
}

func (c *trial) expectExactly(name string, o *operand, want matrix) {
	c.t.Helper()
	c.compare(name, c.read(o), want, equal)
}

func equal(_, _ int, got, want float64) bool { return got == want }

func (c *trial) compare(name string, got, want matrix, agree func(r, col int, got, want float64) bool) {
	c.t.Helper()
	for r, row := range want {
		for col, x := range row {
			if !agree(r, col, got[r][col], x) {
				c.failf("%s, %d×%d, holds %v at (%d, %d), want %v", name, len(want), len(row), got[r][col], r, col, x)
			}
		}
	}
}
