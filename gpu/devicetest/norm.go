package devicetest

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"chorus/gpu"
)

// standardise returns rows of mean 0 and variance 1, and their Moments.
func standardise(x matrix) (normal, moments matrix) {
	for _, row := range x {
		centre, variance := stat.PopMeanVariance(row, nil)
		moments = append(moments, []float64{centre, 1 / math.Sqrt(variance+gpu.NormEpsilon)})
	}
	return x.mapped(func(r, _ int, value float64) float64 { return (value - moments[r][0]) * moments[r][1] }), moments
}

func checkAddNorm(c *trial) { c.addNorm(c.size(150), c.width(200)) }

func checkWideAddNorm(c *trial) { c.addNorm(c.size(6), wideRows[c.option(len(wideRows))]) }

func (c *trial) addNorm(rows, width int) {
	// A mean far from zero shows a variance that is computed carelessly.
	residual := c.workingInput(c.normal(rows, width, 1).mapped(func(r, _ int, x float64) float64 { return float64(float32(x) + float32(r%3*4)) }))
	gain, bias, moments, out := c.random(1, width), c.random(1, width), c.output(rows, 2), c.workingOutput(rows, width)
	op := gpu.AddNorm{Residual: residual.Tensor, Gain: gain.Tensor, Bias: bias.Tensor, Moments: moments.Tensor, Out: out.Tensor}

	const noBranch, sumInBranch, dropoutSumInBranch = 0, 1, 2 // or else dropout, with Sum apart
	x, form := residual.values, c.option(4)
	var factors matrix
	var sum *operand
	if form != noBranch {
		branch := c.workingRandom(rows, width)
		op.Dropout, factors = c.dropout(form != sumInBranch, rows, width)
		x = x.mapped(func(r, col int, value float64) float64 { return value + factors[r][col]*branch.values[r][col] })
		if sum = c.workingOutput(rows, width); form <= dropoutSumInBranch {
			sum = branch.changing()
		}
		op.Branch, op.Sum = branch.Tensor, sum.Tensor
	}
	c.device.AddNorm(op)
	if sum != nil {
		c.expect("Sum", sum, x)
		x = c.read(sum) // a narrow row magnifies its rounding
	}
	normal, wantMoments := standardise(x)
	magnification := max(1, floats.Max(wantMoments.transposed()[1]))
	c.expect("Moments", moments, wantMoments)
	c.expectAtScale("Out", out, normal.mapped(func(_, col int, n float64) float64 {
		return n*gain.values[0][col] + bias.values[0][col]
	}), magnification)

	dOut, dResidual := c.workingRandom(rows, width), c.workingOutput(rows, width)
	dGain, dBias := c.random(1, width).changing(), c.random(1, width).changing()
	grad := gpu.AddNormGrad{Out: dOut.Tensor, Gain: dGain.Tensor, Bias: dBias.Tensor}
	around, alias := zeros(rows, width), c.option(3)
	if c.flag() {
		dSum := c.workingRandom(rows, width)
		grad.Sum, around = dSum.Tensor, dSum.values
		if alias == 2 {
			dResidual = dSum.changing()
		}
	}
	if alias == 1 {
		dResidual = dOut.changing()
	}
	grad.Residual = dResidual.Tensor
	var dBranch, dBranchBias *operand
	if sum != nil {
		dBranch = c.workingOutput(rows, width)
		grad.Branch = dBranch.Tensor
		if c.rand.IntN(4) > 0 {
			dBranchBias = c.random(1, width).changing()
			grad.BranchBias = dBranchBias.Tensor
		}
	}
	c.device.AddNormBackward(op, grad)

	dNormal := dOut.values.mapped(func(_, col int, g float64) float64 { return g * gain.values[0][col] })
	dx := around.mapped(func(r, col int, g float64) float64 {
		// The Jacobian of standardising is (δ − (1 + nᵢnⱼ)/width) / deviation.
		shared := (floats.Sum(dNormal[r]) + floats.Dot(dNormal[r], normal[r])*normal[r][col]) / float64(width)
		return g + (dNormal[r][col]-shared)*wantMoments[r][1]
	})
	c.expectAtScale("the gradient of Residual", dResidual, dx, magnification*magnification)
	if dBranch != nil {
		want := dx.mapped(func(r, col int, g float64) float64 { return g * factors[r][col] })
		c.expectAtScale("the gradient of Branch", dBranch, want, magnification*magnification)
		if dBranchBias != nil {
			c.expectAtScale("the gradient of BranchBias", dBranchBias, dBranchBias.values.plus(want.columnSums()), magnification*magnification)
		}
	}
	terms := dOut.values.mapped(func(r, col int, g float64) float64 { return g * normal[r][col] })
	c.expectAtScale("the gradient of Gain", dGain, dGain.values.plus(terms.columnSums()), magnification)
	c.expect("the gradient of Bias", dBias, dBias.values.plus(dOut.values.columnSums()))
}

func checkAddNormNonFinite(c *trial) {
	const rows, width = 5, 37
	x := c.workingNormal(rows, width, 1)
	x[1][c.rand.IntN(width)], x[3][c.rand.IntN(width)] = nan, inf
	ones, out := fill(1, width, func(int, int) float64 { return 1 }), c.workingOutput(rows, width)
	c.device.AddNorm(gpu.AddNorm{
		Residual: c.workingInput(x).Tensor, Gain: c.input(ones).Tensor, Bias: c.input(zeros(1, width)).Tensor,
		Moments: c.output(rows, 2).Tensor, Out: out.Tensor,
	})
	normal, _ := standardise(x)
	c.expect("Out", out, normal)
}
