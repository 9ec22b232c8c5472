package cpu

import (
	"fmt"

	"chorus/gpu"
)

// linearOperands checks the operands that both directions read.
func (d *Device) linearOperands(op *gpu.Linear) (in, weight matrix, outputs int) {
	rows, cols := op.In.Cols, op.Weight.Cols
	outputs = cols
	if op.Packed {
		outputs = op.Out.Cols
	} else if op.Transposed {
		rows, cols = op.Weight.Rows, op.In.Cols
		outputs = rows
	}
	if rows == 0 || cols == 0 || op.Activation > gpu.Swish {
		panic(fmt.Sprintf("cpu: Linear cannot have %d inputs, %d outputs and activation %d", op.In.Cols, outputs, op.Activation))
	}
	in = d.matrix("Linear.In", op.In, op.In.Rows, op.In.Cols)
	if op.Packed {
		return in, d.packed("Linear.Weight", op.Weight, in.cols, outputs), outputs
	}
	return in, d.matrix("Linear.Weight", op.Weight, rows, cols), outputs
}

// Linear runs gpu.Linear. Bias may be left out.
func (d *Device) Linear(op gpu.Linear) {
	if !d.begin() {
		return
	}
	defer d.end()
	in, weight, outputs := d.linearOperands(&op)
	bias := d.optional("Linear.Bias", op.Bias, 1, outputs)
	bias.stride = 0
	p := product{
		a: in, b: weight, transposeB: op.Transposed && !op.Packed, packedB: op.Packed, start: bias, activation: op.Activation,
		raw: d.optional("Linear.Raw", op.Raw, in.rows, outputs),
		out: d.matrix("Linear.Out", op.Out, in.rows, outputs),
	}
	if narrow := d.narrowFor(op.PackedKind, in.cols); narrow == nil {
		d.multiply(p)
	} else if !op.Packed || !bias.present() || p.raw.present() {
		panic("cpu: a narrow Linear needs a packed weight and a bias, and takes no Raw")
	} else {
		d.multiplyNarrow(narrow, p)
	}
}

// LinearBackward computes the gradients of gpu.Linear. That of Bias may be left out.
func (d *Device) LinearBackward(op gpu.Linear, grad gpu.LinearGrad) {
	if !d.begin() {
		return
	}
	defer d.end()
	if op.Packed {
		panic("cpu: LinearBackward cannot have a packed weight")
	}
	in, weight, outputs := d.linearOperands(&op)
	dOut := d.matrix("LinearGrad.Out", grad.Out, in.rows, outputs)
	dIn := d.matrix("LinearGrad.In", grad.In, in.rows, in.cols)
	dWeight := d.matrix("LinearGrad.Weight", grad.Weight, weight.rows, weight.cols)
	dBias := d.optional("LinearGrad.Bias", grad.Bias, 1, outputs).data
	if in.rows == 0 {
		return
	}

	switch set := d.pool.threads[0]; op.Activation {
	case gpu.ReLU:
		d.activationBackward(set.reluBackward, dOut, d.matrix("Linear.Out", op.Out, in.rows, outputs))
	case gpu.Swish:
		d.activationBackward(set.swishBackward, dOut, d.matrix("Linear.Raw", op.Raw, in.rows, outputs))
	}

	if op.Transposed {
		d.multiply(product{a: dOut, transposeA: true, b: in, start: dWeight, out: dWeight, sumA: dBias})
	} else {
		d.multiply(product{a: in, transposeA: true, b: dOut, start: dWeight, out: dWeight, sumB: dBias})
	}

	toIn := product{a: dOut, b: weight, transposeB: !op.Transposed, out: dIn}
	if grad.AddToIn {
		toIn.start = dIn
	}
	d.multiply(toIn)
}

type activationBackwardJob struct {
	pieces
	kernel  func(grad, x []float32)
	grad, x matrix
}

func (d *Device) activationBackward(kernel func(grad, x []float32), grad, x matrix) {
	j := &d.jobs.activation
	j.kernel, j.grad, j.x = kernel, grad, x
	j.pieces = cut(&j.grad, &j.x)
	d.pool.run(j, j.count)
}

func (j *activationBackwardJob) do(item int, _ *thread) {
	first, last, from, to := j.piece(item)
	for r := first; r < last; r++ {
		j.kernel(j.grad.row(r)[from:to], j.x.row(r)[from:to])
	}
}
