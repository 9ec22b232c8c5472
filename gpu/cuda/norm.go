//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import (
	"math/bits"

	"chorus/gpu"
)

// normKernel also returns how many turns of a block the rows of m take.
func normKernel(name string, m C.Matrix, dense bool) (_ kernel, turns int) {
	const leastChunks = 16
	chunks := max(leastChunks, 1<<bits.Len(uint(ceilDiv(int(m.cols), C.CHUNK)-1)))
	return kernelOf("norm", name, chunks, dense), ceilDiv(int(m.rows), max(1, threads/chunks)*C.NORM_ROWS)
}

// normalised views the tensor that the norm reads.
func (d *Device) normalised(op *gpu.AddNorm) C.Matrix {
	if op.Branch.Present() {
		return d.values("AddNorm.Sum", op.Sum, op.Residual.Rows, op.Residual.Cols)
	}
	return d.values("AddNorm.Residual", op.Residual, op.Residual.Rows, op.Residual.Cols)
}

// AddNorm runs gpu.AddNorm.
func (d *Device) AddNorm(op gpu.AddNorm) {
	d.do(func() {
		rows, width := op.Residual.Rows, op.Residual.Cols
		p := &C.Norm{
			residual: d.values("AddNorm.Residual", op.Residual, rows, width),
			branch:   optional(d.values, "AddNorm.Branch", op.Branch, rows, width),
			sum:      d.normalised(&op),
			gain:     d.floats("AddNorm.Gain", op.Gain, 1, width),
			bias:     d.floats("AddNorm.Bias", op.Bias, 1, width),
			moments:  d.floats("AddNorm.Moments", op.Moments, rows, 2),
			out:      d.values("AddNorm.Out", op.Out, rows, width),
			dropout:  d.dropout(op.Dropout, rows),
			epsilon:  gpu.NormEpsilon,
		}
		k, turns := normKernel("add_norm", p.out, dense(p.residual, p.branch, p.sum, p.out) && aligned(p.gain, p.bias))
		launch(d, k, turns, p, p.residual, p.branch, p.branch, p.out) // with a branch, the sum is written too
	})
}

// AddNormBackward computes the gradients of gpu.AddNorm.
func (d *Device) AddNormBackward(op gpu.AddNorm, grad gpu.AddNormGrad) {
	d.do(func() {
		rows, width := op.Residual.Rows, op.Residual.Cols
		p := &C.NormBackward{
			sum:        d.normalised(&op),
			gain:       d.floats("AddNorm.Gain", op.Gain, 1, width),
			moments:    d.floats("AddNorm.Moments", op.Moments, rows, 2),
			d_out:      d.values("AddNormGrad.Out", grad.Out, rows, width),
			d_sum:      optional(d.values, "AddNormGrad.Sum", grad.Sum, rows, width),
			d_residual: d.values("AddNormGrad.Residual", grad.Residual, rows, width),
		}
		if op.Branch.Present() {
			p.d_branch, p.dropout = d.values("AddNormGrad.Branch", grad.Branch, rows, width), d.dropout(op.Dropout, rows)
		}
		sums, count := &C.AddRows{}, C.BRANCH_BIAS
		sums.dst[C.GAIN], sums.dst[C.BIAS] = d.floats("AddNormGrad.Gain", grad.Gain, 1, width), d.floats("AddNormGrad.Bias", grad.Bias, 1, width)
		if grad.BranchBias.Present() {
			sums.dst[C.BRANCH_BIAS], count = d.floats("AddNormGrad.BranchBias", grad.BranchBias, 1, width), C.NORM_SUMS
		}

		k, turns := normKernel("add_norm_backward", p.sum, dense(p.sum, p.d_out, p.d_sum, p.d_residual, p.d_branch) && aligned(p.gain))
		d.partials(p.sum, min(turns, C.NORM_BLOCKS*d.multiprocessors), &p.partials[C.GAIN], &p.partials[C.BIAS], &p.partials[C.BRANCH_BIAS])
		sums.src = p.partials
		launch(d, k, int(p.partials[0].rows), p, p.sum, p.d_out, p.d_sum, p.d_residual, p.d_branch)
		launch(d, kernelOf("sums", "add_rows", 0, aligned(sums.dst[:]...)), count*slabsOf(p.sum), sums, sums.src[:count]...)
	})
}
