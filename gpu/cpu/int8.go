package cpu

import (
	"math"
	"slices"

	"chorus/gpu"
)

// int8Kernels multiply in int8, of which four lie in a word along the depth.
//
// A quantised row is its scale and then its words. A panel of weights has a row of the
// numbers that its sums start from, one of its columns' scales, and then the words.
// Each row of the input and each column of the weights has its own scale, so no row
// depends on another. The instruction takes one side unsigned, so the input has 128 added,
// and the sums start from what undoes that. They have 32 bits, which no layer can overflow.
type int8Kernels struct {
	// quantise writes x to dst, up to the next multiple of 16 elements. flip is 128 to
	// add that, and the offset is −128 times the sum.
	quantise func(dst, x []float32, flip uint32) (offset int32)
	tile     func(c, bias, a, panel *float32, rows, cols, words, cRow, aRow int, relu bool)
}

func int8Words(depth int) int { return ceilDiv(depth, 4) }

// int8Height is the number of rows in a panel.
func int8Height(depth int) int { return 2 + int8Words(depth) }

// int8Stride is the room that quantise needs.
func int8Stride(depth int) int { return 1 + int8Words(roundUp(depth, 16)) }

// packInt8 quantises a panel at a time, with its columns as rows.
func (t *thread) packInt8(dst []float32, b matrix, transposed bool, depth, cols int) {
	height, stride, wide := int8Height(depth), 1+int8Stride(depth), roundUp(depth, 16)
	columns, quantised := t.floats(slotPackedA, t.panel*wide), t.floats(slotPackedB, t.panel*stride)
	for first := 0; first < cols; first += t.panel {
		count, from := min(t.panel, cols-first), matrix{data: columns, stride: wide}
		if transposed {
			from = matrix{data: b.from(first, 0), stride: b.stride}
		} else {
			t.transpose(columns, b.from(0, first), wide, b.stride, depth, count)
		}
		for c := range count {
			column := quantised[c*stride:]
			column[0] = math.Float32frombits(uint32(t.int8s.quantise(column[1:], from.from(c, 0)[:depth], 0)))
		}
		t.transpose(dst[first*height:], quantised, t.panel, stride, count, height)
	}
}

// An int8Job is a product by packed weights. Its first run quantises the input.
type int8Job struct {
	product
	rows       rowRuns
	quantised  matrix
	quantising bool
	blockCols  int
	rowBlocks  int
}

func (d *Device) multiplyInt8(p product) {
	j, rows, depth := &d.jobs.int8s, p.out.rows, p.a.cols
	stride, panel := int8Stride(depth), d.pool.threads[0].panel
	quantised := matrix{data: slices.Grow(j.quantised.data[:0], rows*stride)[:rows*stride], stride: stride}
	*j = int8Job{product: p, rows: cutRows(rows, depth), quantised: quantised, quantising: true, rowBlocks: ceilDiv(rows, stripRows)}
	d.pool.run(j, j.rows.count)

	threads := max(min(len(d.pool.threads), max(rows, tileRows)*p.out.cols*int8Words(depth)/leastShare), 1)
	colBlocks := ceilDiv(p.out.cols*int8Words(depth), packedSize)
	if j.rowBlocks < 2*threads {
		colBlocks = roundUp(colBlocks, threads)
	}
	j.quantising, j.blockCols = false, evenly(p.out.cols, colBlocks, panel)
	d.pool.run(j, j.rowBlocks*ceilDiv(p.out.cols, j.blockCols))
}

func (j *int8Job) do(item int, t *thread) {
	if j.quantising {
		for r, last := j.rows.run(item); r < last; r++ {
			t.int8s.quantise(j.quantised.from(r, 0), j.a.row(r), 128)
		}
		return
	}
	firstRow, firstCol := item%j.rowBlocks*stripRows, item/j.rowBlocks*j.blockCols
	lastRow, lastCol, words := min(firstRow+stripRows, j.out.rows), min(firstCol+j.blockCols, j.out.cols), int8Words(j.a.cols)
	for col := firstCol; col < lastCol; col += t.panel {
		for r := firstRow; r < lastRow; r += tileRows {
			t.int8s.tile(&j.out.from(r, col)[0], &j.start.data[col], &j.quantised.from(r, 0)[0], &j.b.data[col*int8Height(j.a.cols)],
				lastRow-r, min(t.panel, lastCol-col), words, j.out.stride, j.quantised.stride, j.activation == gpu.ReLU)
		}
	}
	for r := firstRow; r < lastRow && j.activation == gpu.Swish; r++ {
		t.swish(j.out.row(r)[firstCol:lastCol], j.out.row(r)[firstCol:lastCol])
	}
}
