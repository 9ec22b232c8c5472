package cpu

import (
	"slices"

	"chorus/gpu"
)

type normJob struct {
	rowRuns
	residual, branch, sum, moments, out matrix
	gain, bias                          []float32
	dropout                             dropout
}

// AddNorm runs gpu.AddNorm.
func (d *Device) AddNorm(op gpu.AddNorm) {
	if !d.begin() {
		return
	}
	defer d.end()
	rows, width := op.Residual.Rows, op.Residual.Cols
	j := &d.jobs.norm
	*j = normJob{
		rowRuns:  cutRows(rows, width),
		residual: d.matrix("AddNorm.Residual", op.Residual, rows, width),
		branch:   d.optional("AddNorm.Branch", op.Branch, rows, width),
		moments:  d.matrix("AddNorm.Moments", op.Moments, rows, 2),
		out:      d.matrix("AddNorm.Out", op.Out, rows, width),
		gain:     d.matrix("AddNorm.Gain", op.Gain, 1, width).data,
		bias:     d.matrix("AddNorm.Bias", op.Bias, 1, width).data,
	}
	j.sum = j.residual
	if j.branch.present() {
		j.sum = d.matrix("AddNorm.Sum", op.Sum, rows, width)
		j.dropout = d.dropout(op.Dropout, rows)
	}
	d.pool.run(j, j.count)
}

func (j *normJob) do(item int, t *thread) {
	first, last := j.run(item)
	if j.branch.present() {
		dropped := t.floats(0, j.out.cols)
		for r := first; r < last; r++ {
			t.addScaled(j.sum.row(r), j.residual.row(r), j.dropout.apply(dropped, j.branch.row(r), r, t), 1)
		}
	}
	for r := first; r < last; r++ {
		moments := j.moments.row(r)
		moments[0], moments[1] = t.norm(j.out.row(r), j.sum.row(r), j.gain, j.bias, gpu.NormEpsilon)
	}
}

// normRunRows is how many rows add to one partial sum of the gradients of gain
// and bias. It fixes the order of those sums.
const normRunRows = 32

type normBackwardJob struct {
	rowRuns
	sum, moments                   matrix
	dOut, dSum, dResidual, dBranch matrix
	gain                           []float32
	dropout                        dropout
	partials                       []float32 // for each item, a row for the gain, the bias and the branch's bias
}

// AddNormBackward computes the gradients of gpu.AddNorm.
func (d *Device) AddNormBackward(op gpu.AddNorm, grad gpu.AddNormGrad) {
	if !d.begin() {
		return
	}
	defer d.end()
	rows, width := op.Residual.Rows, op.Residual.Cols
	items := ceilDiv(rows, normRunRows)
	j := &d.jobs.normBackward
	*j = normBackwardJob{
		rowRuns:   rowRuns{rows, normRunRows, items},
		moments:   d.matrix("AddNorm.Moments", op.Moments, rows, 2),
		gain:      d.matrix("AddNorm.Gain", op.Gain, 1, width).data,
		dOut:      d.matrix("AddNormGrad.Out", grad.Out, rows, width),
		dSum:      d.optional("AddNormGrad.Sum", grad.Sum, rows, width),
		dResidual: d.matrix("AddNormGrad.Residual", grad.Residual, rows, width),
		partials:  slices.Grow(j.partials[:0], items*3*width)[:items*3*width],
	}
	if op.Branch.Present() {
		j.sum = d.matrix("AddNorm.Sum", op.Sum, rows, width)
		j.dBranch = d.matrix("AddNormGrad.Branch", grad.Branch, rows, width)
		j.dropout = d.dropout(op.Dropout, rows)
	} else {
		j.sum = d.matrix("AddNorm.Residual", op.Residual, rows, width)
	}
	dGain := d.matrix("AddNormGrad.Gain", grad.Gain, 1, width).data
	dBias := d.matrix("AddNormGrad.Bias", grad.Bias, 1, width).data
	dBranchBias := d.optional("AddNormGrad.BranchBias", grad.BranchBias, 1, width)
	if rows == 0 {
		return
	}
	d.pool.run(j, items)
	t := d.pool.threads[0]
	t.addRows(dGain, j.partials, 3*width, t.panel, items)
	t.addRows(dBias, j.partials[width:], 3*width, t.panel, items)
	if dBranchBias.present() {
		t.addRows(dBranchBias.data, j.partials[2*width:], 3*width, t.panel, items)
	}
}

func (j *normBackwardJob) do(item int, t *thread) {
	width := j.sum.cols
	scratch := t.floats(0, 4*width)
	clear(scratch)
	dGain, dBias, dBranchBias, around := scratch[:width], scratch[width:2*width], scratch[2*width:3*width], scratch[3*width:]
	for r, last := j.run(item); r < last; r++ {
		if j.dSum.present() {
			around = j.dSum.row(r)
		}
		dx, moments := j.dResidual.row(r), j.moments.row(r)
		t.normBackward(dx, j.dOut.row(r), around, j.sum.row(r), j.gain, dGain, dBias, moments[0], moments[1])
		switch {
		case j.dropout.Rate > 0:
			j.dropout.apply(j.dBranch.row(r), dx, r, t)
		case j.dBranch.present():
			copy(j.dBranch.row(r), dx)
		default:
			continue
		}
		t.addScaled(dBranchBias, dBranchBias, j.dBranch.row(r), 1)
	}
	copy(j.partials[item*3*width:], scratch[:3*width])
}
