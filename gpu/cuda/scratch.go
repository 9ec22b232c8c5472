//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import "chorus/gpu"

const (
	scratchBytes = 32 << 20
	// counters has one for each slab of the widest matrix, the logits of a million tokens.
	counters = 1 << 20 / C.SLAB
)

// scratch is memory that one stream can give to every operation in turn.
type scratch struct {
	memory *buffer
	// arrivals count the blocks that have finished. Kernels leave them at 0.
	arrivals C.Matrix
}

func (d *Device) openScratch() (err error) {
	if d.scratch.memory, err = d.alloc(scratchBytes + counters*gpu.Int32.Size()); err != nil {
		return err
	}
	d.scratch.arrivals = d.view("the counters", gpu.Tensor{Buffer: d.scratch.memory, Kind: gpu.Int32, Offset: scratchBytes, Rows: 1, Cols: counters})
	d.copy(d.scratch.arrivals, C.Matrix{})
	return nil
}

// newScratchpad hands out one operation's tensors.
func (d *Device) newScratchpad() *gpu.Arena { return gpu.ArenaIn(d.scratch.memory, scratchBytes) }

// partials gives each of so many tensors up to that many rows for the column sums of
// m, in whole chunks. Their number depends on the shape alone, and so does the order of a sum.
func (d *Device) partials(m C.Matrix, rows int, tensors ...*C.Matrix) {
	cols, pad := ceilDiv(int(m.cols), C.CHUNK)*C.CHUNK, d.newScratchpad()
	rows = min(rows, (scratchBytes/len(tensors)-gpu.Alignment)/(cols*gpu.Float32.Size()))
	for _, t := range tensors {
		*t = d.view("the partial sums", pad.Take(gpu.Float32, rows, cols))
	}
}
