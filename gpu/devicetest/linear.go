package devicetest

import (
	"math"

	"chorus/gpu"
)

func activate(activation gpu.Activation, x float64) float64 {
	switch activation {
	case gpu.ReLU:
		return max(x, 0)
	case gpu.Swish:
		return x / (1 + math.Exp(-x))
	}
	return x
}

func checkLinear(c *trial) { c.linear(c.size(70), c.width(150), c.width(150)) }

// largeLinears are rows, inputs and outputs that cross the blocks of a product.
var largeLinears = [][3]int{{1, 1100, 300}, {7, 150, 2100}, {30, 530, 210}, {600, 35, 140}, {100, 130, 131}}

func checkLargeLinear(c *trial) {
	shape := largeLinears[c.round/2]
	c.linear(shape[0], shape[1], shape[2])
}

// steepest bounds the slope of an activation.
var steepest = [...]float64{gpu.Identity: 1, gpu.ReLU: 1, gpu.Swish: 1.1}

// A linear is an operation that lacks its outputs, and the references for them.
type linear struct {
	gpu.Linear
	raw, out matrix
	// stored is how much of each is owed to the product, which may be stored before
	// the bias is added.
	stored matrix
}

func (c *trial) newLinear(in, weight matrix, outKind gpu.Kind) linear {
	bias, product := c.random(1, len(weight[0])), in.times(weight)
	if c.aligned { // as the model gives it
		bias = c.place(c.device, outKind, 1, bias.Cols, c.rounded(bias.values))
	}
	op := gpu.Linear{In: c.workingInput(in).Tensor, Transposed: c.flag(), Bias: bias.Tensor, Activation: gpu.Activation(c.option(3))}
	if op.Transposed {
		weight = weight.transposed()
	}
	op.Weight = c.workingInput(weight).Tensor
	raw := product.mapped(func(_, col int, x float64) float64 { return x + bias.values[0][col] })
	return linear{
		Linear: op, raw: raw,
		out:    raw.mapped(func(_, _ int, x float64) float64 { return activate(op.Activation, x) }),
		stored: product.mapped(func(_, _ int, x float64) float64 { return steepest[op.Activation] * math.Abs(x) }),
	}
}

// forward runs the operation into a new output of a kind.
func (l *linear) forward(c *trial, kind gpu.Kind) *operand {
	out := c.place(c.device, kind, len(l.out), len(l.out[0]), nil)
	l.Out = out.Tensor
	c.device.Linear(l.Linear)
	return out
}

// checkLinearToFloat32 is how logits are made for scoring. Nothing may be rounded.
func checkLinearToFloat32(c *trial) {
	inputs := c.width(150)
	op := c.newLinear(c.workingNormal(c.size(70), inputs, 1), c.workingNormal(inputs, c.width(150), 2/math.Sqrt(float64(inputs))), gpu.Float32)
	c.expect("Out", op.forward(c, gpu.Float32), op.out)
}

func (c *trial) linear(rows, inputs, outputs int) {
	in, weight := c.workingNormal(rows, inputs, 1), c.workingNormal(inputs, outputs, 2/math.Sqrt(float64(inputs)))
	op := c.newLinear(in, weight, c.kind)
	out, raw := op.forward(c, c.kind), op.raw
	c.expectAfterRounding("Out without Raw", out, op.out, op.stored)
	if c.flag() || op.Activation == gpu.Swish {
		rawOut := c.workingOutput(rows, outputs)
		op.Raw = rawOut.Tensor
		out = op.forward(c, c.kind)
		c.expectAfterRounding("Raw", rawOut, op.raw, op.stored)
		c.expectAfterRounding("Out", out, op.out, op.stored)
		if c.kind == gpu.BFloat16 {
			raw = c.read(rawOut) // all that the backward pass has
		}
	}

	dOut, dBias := c.workingRandom(rows, outputs), c.random(1, outputs).changing()
	dIn, dWeight := c.workingOutput(rows, inputs), c.random(op.Weight.Rows, op.Weight.Cols).changing()
	addToIn := c.flag()
	if addToIn {
		dIn = c.workingRandom(rows, inputs).changing()
	}
	dOut.mutable = op.Activation != gpu.Identity
	c.device.LinearBackward(op.Linear, gpu.LinearGrad{Out: dOut.Tensor, In: dIn.Tensor, AddToIn: addToIn, Weight: dWeight.Tensor, Bias: dBias.Tensor})

	got := c.read(out) // rounding decides ReLU's slope near zero
	dRaw := dOut.values.mapped(func(r, col int, g float64) float64 {
		const h = 1e-5
		switch x := raw[r][col]; {
		case op.Activation == gpu.Swish:
			return g * (activate(gpu.Swish, x+h) - activate(gpu.Swish, x-h)) / (2 * h)
		case op.Activation == gpu.ReLU && got[r][col] == 0:
			return 0
		}
		return g
	})
	gradients := func(dRaw, in, weight matrix) (dIn, dWeight, dBias matrix) {
		if dWeight = in.transposed().times(dRaw); op.Transposed {
			dWeight = dWeight.transposed()
		}
		return dRaw.times(weight.transposed()), dWeight, dRaw.columnSums()
	}
	wantIn, addedWeight, addedBias := gradients(dRaw, in, weight)
	inTerms := zeros(rows, inputs)
	var weightTerms, biasTerms matrix
	if op.Activation == gpu.Swish { // the other slopes are 0 or 1, and leave nothing to round
		inTerms, weightTerms, biasTerms = gradients(dRaw.abs(), in.abs(), weight.abs())
	}
	if addToIn {
		if c.aligned { // on an H100, cuBLAS then rounds a small product before it adds it
			inTerms = inTerms.plus(wantIn.abs())
		}
		wantIn = wantIn.plus(dIn.values)
	}
	c.expectAfterRounding("the gradient of In", dIn, wantIn, inTerms)
	c.expectAfterRounding("the gradient of Weight", dWeight, dWeight.values.plus(addedWeight), weightTerms)
	c.expectAfterRounding("the gradient of Bias", dBias, dBias.values.plus(addedBias), biasTerms)
}

// checkLinearNonFinite spoils two rows, and drives a third far into the flat
// parts of the activations.
func checkLinearNonFinite(c *trial) {
	inputs, outputs := 21, 70
	if c.aligned {
		inputs, outputs = 24, 72
	}
	in := c.workingNormal(9, inputs, 1)
	in[2][5], in[7][20], in[4][0] = nan, inf, 512
	op := c.newLinear(in, c.workingNormal(inputs, outputs, 1), c.kind)
	c.expectAfterRounding("Out", op.forward(c, c.kind), op.out, op.stored)
}
