package cpu

import (
	"fmt"
	"math"
	"slices"

	"chorus/gpu"
)

// narrowKernels multiply in bfloat16 or int8, which lie several to a word along the depth.
//
// A narrowed row is its scale and then its words. A panel of weights has a row of the
// numbers that its sums start from, one of its columns' scales, and then the words.
// int8 has a scale for each row of the input and each column of the weights, so no row
// depends on another. The instruction takes one side unsigned, so the input has 128 added,
// and the sums start from what undoes that. They have 32 bits, which no layer can overflow.
type narrowKernels struct {
	perWord int
	// row narrows x into dst, and may write up to the next multiple of 16 elements. In int8,
	// flip is 128 to add that, and the offset is −128 times the sum.
	row  func(dst, x []float32, flip uint32) (offset int32)
	tile func(c, bias, a, panel *float32, rows, cols, words, cRow, aRow int, relu bool)
}

// The rows of a panel before its words.
const panelHead = 2

func (n *narrowKernels) words(depth int) int { return ceilDiv(depth, n.perWord) }

// stride is the room that row needs.
func (n *narrowKernels) stride(depth int) int { return 1 + n.words(roundUp(depth, 16)) }

// narrowFor is nil for Float32, and where so few inputs would leave a packed weight no room.
func (d *Device) narrowFor(kind gpu.Kind, depth int) *narrowKernels {
	if !d.Packs(kind) {
		panic(fmt.Sprintf("cpu: %s cannot multiply in kind %d", d.info.Name, kind))
	}
	if n := d.pool.threads[0].narrow[kind]; n != nil && panelHead+n.words(depth) <= depth {
		return n
	}
	return nil
}

// pack narrows a panel at a time, with its columns as rows.
func (n *narrowKernels) pack(t *thread, dst []float32, b matrix, transposed bool, depth, cols int) {
	height, stride, wide := panelHead+n.words(depth), 1+n.stride(depth), roundUp(depth, 16)
	columns, narrowed := t.floats(slotPackedA, t.panel*wide), t.floats(slotPackedB, t.panel*stride)
	t.packed = blockID{}
	for first := 0; first < cols; first += t.panel {
		count, from := min(t.panel, cols-first), matrix{data: columns, stride: wide}
		if transposed {
			from = matrix{data: b.from(first, 0), stride: b.stride}
		} else {
			t.transpose(columns, b.from(0, first), wide, b.stride, depth, count)
		}
		for c := range count {
			column := narrowed[c*stride:]
			column[0] = math.Float32frombits(uint32(n.row(column[1:], from.from(c, 0)[:depth], 0)))
		}
		t.transpose(dst[first*height:], narrowed, t.panel, stride, count, height)
	}
}

// A narrowJob is a product by packed, narrow weights. Its first run narrows the input.
type narrowJob struct {
	*narrowKernels
	product
	rows      rowRuns
	narrowed  matrix
	narrowing bool
	blockCols int
	rowBlocks int
}

func (d *Device) multiplyNarrow(n *narrowKernels, p product) {
	if p.out.rows == 0 {
		return
	}
	j, rows, depth := &d.jobs.narrow, p.out.rows, p.a.cols
	stride, panel := n.stride(depth), d.pool.threads[0].panel
	narrowed := matrix{data: slices.Grow(j.narrowed.data[:0], rows*stride)[:rows*stride], stride: stride}
	*j = narrowJob{narrowKernels: n, product: p, rows: cutRows(rows, depth), narrowed: narrowed, narrowing: true, rowBlocks: ceilDiv(rows, stripRows)}
	d.pool.run(j, j.rows.count)

	threads := max(min(len(d.pool.threads), max(rows, tileRows)*p.out.cols*n.words(depth)/leastShare), 1)
	colBlocks := ceilDiv(p.out.cols*n.words(depth), packedSize)
	if j.rowBlocks < 2*threads {
		colBlocks = roundUp(colBlocks, threads)
	}
	j.narrowing, j.blockCols = false, evenly(p.out.cols, colBlocks, panel)
	d.pool.run(j, j.rowBlocks*ceilDiv(p.out.cols, j.blockCols))
}

func (j *narrowJob) do(item int, t *thread) {
	if j.narrowing {
		for r, last := j.rows.run(item); r < last; r++ {
			j.row(j.narrowed.from(r, 0), j.a.row(r), 128)
		}
		return
	}
	firstRow, firstCol := item%j.rowBlocks*stripRows, item/j.rowBlocks*j.blockCols
	lastRow, lastCol, words := min(firstRow+stripRows, j.out.rows), min(firstCol+j.blockCols, j.out.cols), j.words(j.a.cols)
	for col := firstCol; col < lastCol; col += t.panel {
		for r := firstRow; r < lastRow; r += tileRows {
			j.tile(&j.out.from(r, col)[0], &j.start.data[col], &j.narrowed.from(r, 0)[0], &j.b.data[col*(panelHead+words)],
				lastRow-r, min(t.panel, lastCol-col), words, j.out.stride, j.narrowed.stride, j.activation == gpu.ReLU)
		}
	}
	for r := firstRow; r < lastRow && j.activation == gpu.Swish; r++ {
		t.swish(j.out.row(r)[firstCol:lastCol], j.out.row(r)[firstCol:lastCol])
	}
}
