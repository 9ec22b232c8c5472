package devicetest

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

var (
	nan = math.NaN()
	inf = math.Inf(1)
)

// A matrix holds reference values.
type matrix [][]float64

func fill(rows, cols int, value func(r, c int) float64) matrix {
	m := make(matrix, rows)
	for r := range m {
		m[r] = make([]float64, cols)
		for c := range m[r] {
			m[r][c] = value(r, c)
		}
	}
	return m
}

func zeros(rows, cols int) matrix { return fill(rows, cols, func(int, int) float64 { return 0 }) }

func (m matrix) mapped(f func(r, c int, x float64) float64) matrix {
	return fill(len(m), len(m[0]), func(r, c int) float64 { return f(r, c, m[r][c]) })
}

func (m matrix) plus(other matrix) matrix {
	return m.mapped(func(r, c int, x float64) float64 { return x + other[r][c] })
}

func (m matrix) abs() matrix {
	return m.mapped(func(_, _ int, x float64) float64 { return math.Abs(x) })
}

func (m matrix) transposed() matrix {
	return fill(len(m[0]), len(m), func(r, c int) float64 { return m[c][r] })
}

func (m matrix) times(other matrix) matrix {
	product := zeros(len(m), len(other[0]))
	for r, sums := range product {
		for k, x := range m[r] {
			floats.AddScaled(sums, x, other[k])
		}
	}
	return product
}

func (m matrix) distance(other matrix) float64 {
	return floats.Distance(slices.Concat(m...), slices.Concat(other...), 1)
}

func (m matrix) columnSums() matrix {
	return fill(1, len(m), func(int, int) float64 { return 1 }).times(m)
}

func (c *trial) normal(rows, cols int, deviation float64) matrix {
	return fill(rows, cols, func(int, int) float64 { return float64(float32(deviation * c.rand.NormFloat64())) })
}

// between returns a vector of whole numbers from low up to, but not including, high.
func (c *trial) between(n, low, high int) matrix {
	return fill(1, n, func(int, int) float64 { return float64(low + c.rand.IntN(high-low)) })
}

// int32s lists the elements row by row.
func (m matrix) int32s() (list []int32) {
	for _, x := range slices.Concat(m...) {
		list = append(list, int32(x))
	}
	return list
}
