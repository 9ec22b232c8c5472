package cpu

// A piece is a run of elements within one row of a working operand.
type piece struct {
	floats []float32
	halves []uint16 // instead, in bfloat16
}

func (w *working) piece(row, col, cols int) piece {
	if w.narrow() {
		return piece{halves: w.halvesFrom(row, col)[:cols]}
	}
	return piece{floats: w.from(row, col)[:cols]}
}

// In an elementwiseJob an item is a run of short rows, or a part of a long one.
type elementwiseJob struct {
	rowRuns
	perRow   int
	dst, src working
	visit    func(t *thread, dst, src piece)
}

// eachPiece visits two operands of one shape. If neither has gaps, each counts as a single row.
func (d *Device) eachPiece(dst, src working, visit func(t *thread, dst, src piece)) {
	if dst.stride == dst.cols && src.stride == src.cols {
		dst.rows, dst.cols = 1, dst.rows*dst.cols
	}
	j := &d.jobs.elementwise
	defer func() { *j = elementwiseJob{} }() // let go of host memory
	*j = elementwiseJob{cutRows(dst.rows, dst.cols), ceilDiv(dst.cols, pieceSize), dst, src, visit}
	d.pool.run(j, j.count*j.perRow)
}

func (j *elementwiseJob) do(item int, t *thread) {
	col := item % j.perRow * pieceSize
	cols := min(pieceSize, j.dst.cols-col)
	for r, last := j.run(item / j.perRow); r < last; r++ {
		j.visit(t, j.dst.piece(r, col, cols), j.src.piece(r, col, cols))
	}
}

// inFloat32 runs a kernel that updates dst. Both pieces have one kind.
func (t *thread) inFloat32(kernel func(dst, src []float32), dst, src piece) {
	if dst.halves == nil {
		kernel(dst.floats, src.floats)
		return
	}
	wide := t.widenRow(t.floats(0, len(dst.halves)), dst.halves)
	kernel(wide, t.widenRow(t.floats(1, len(wide)), src.halves))
	t.roundRow(dst.halves, wide)
}

func (k *kernels) roundRow(dst []uint16, src []float32) { k.round(dst, src, 0, 0, 1, len(dst)) }

func (k *kernels) widenRow(dst []float32, src []uint16) []float32 {
	k.widen(dst, src, 0, 0, 1, len(dst))
	return dst
}
