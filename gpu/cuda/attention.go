//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import (
	"fmt"
	"math"

	"chorus/gpu"
)

const maxHeadSize = C.HEAD_PART * C.MAX_HEAD_LANES

func (d *Device) attention(op *gpu.Attention) *C.Attention {
	rows, width := op.Query.Rows, op.Query.Cols
	if op.Heads < 1 || width < 1 || width%op.Heads != 0 || width/op.Heads > maxHeadSize {
		panic(fmt.Sprintf("cuda: Attention cannot cut a width of %d into %d heads", width, op.Heads))
	}
	p := &C.Attention{
		query:       d.values("Attention.Query", op.Query, rows, width),
		key:         d.values("Attention.Key", op.Key, op.Key.Rows, width),
		value:       d.values("Attention.Value", op.Value, op.Key.Rows, width),
		spans:       d.ints("Attention.Spans", op.Spans, op.Spans.Rows, 4),
		tiles:       d.ints("Attention.Tiles", op.Tiles, op.Tiles.Rows, 2),
		key_rows:    optional(d.ints, "Attention.KeyRows", op.KeyRows, 1, op.KeyRows.Cols),
		log_sum_exp: optional(d.floats, "Attention.LogSumExp", op.LogSumExp, rows, op.Heads),
		out:         d.values("Attention.Out", op.Out, rows, width),
		heads:       C.int(op.Heads),
		lanes:       1,
		causal:      flag(op.Causal),
		scale:       C.float(1 / math.Sqrt(float64(width/op.Heads))),
	}
	for int(p.lanes)*C.HEAD_PART < width/op.Heads {
		p.lanes *= 2
	}
	return p
}

const (
	warps = threads / C.WARP
	// splitItems is the most heads of tiles, for each multiprocessor, that split_attention is faster for.
	splitItems = 16
)

// tileKernel returns a kernel on tensor cores and its blocks, if there is one for the operands.
func (d *Device) tileKernel(file, name string, p *C.Attention) (k kernel, blocks int, ok bool) {
	size := int(p.query.cols) / int(p.heads)
	ok = d.tiles && size%32 == 0 && dense(p.query, p.key, p.value, p.out, p.d_out, p.d_query, p.d_key, p.d_value)
	return kernelOf(file, name, size, true), ceilDiv(int(p.tiles.rows)*int(p.heads), warps), ok
}

// launchPlain gives each head of each span enough warps for so many rows.
func (d *Device) launchPlain(name string, p *C.Attention, rows int, moved ...C.Matrix) {
	needed := int(p.spans.rows) * int(p.heads) * ceilDiv(rows, C.WARP/int(p.lanes))
	launch(d, kernelOf("attention", name, 0, false), ceilDiv(needed, warps), p, moved...)
}

// Attention runs gpu.Attention.
func (d *Device) Attention(op gpu.Attention) {
	d.do(func() {
		p := d.attention(&op)
		moved := []C.Matrix{p.query, p.out, p.key, p.value}
		if !op.LogSumExp.Present() && op.Key.Rows != op.Query.Rows {
			moved = moved[:2] // there is no telling how much of a search's cache is read
		}
		if k, blocks, ok := d.tileKernel("tiles", "tile_attention", p); ok {
			if items := int(p.tiles.rows) * op.Heads; op.MaxKeys > 2*gpu.TileRows && items <= splitItems*d.multiprocessors {
				k.name, blocks = "split_attention", items
				if k.Size <= 64 { // or else they would not fit the shared memory
					k.Threads *= 2
				}
			}
			launch(d, k, blocks, p, moved...)
		} else {
			d.launchPlain("attention", p, op.MaxQueries, moved...)
		}
	})
}

// AttentionBackward computes the gradients of gpu.Attention.
func (d *Device) AttentionBackward(op gpu.Attention, grad gpu.AttentionGrad) {
	d.do(func() {
		if op.KeyRows.Present() || !op.LogSumExp.Present() {
			panic("cuda: AttentionBackward needs LogSumExp, and takes no KeyRows")
		}
		p, width := d.attention(&op), op.Query.Cols
		p.expected = d.floats("AttentionGrad.Scratch", grad.Scratch, op.Query.Rows, op.Heads)
		p.d_out = d.values("AttentionGrad.Out", grad.Out, op.Query.Rows, width)
		p.d_query = d.values("AttentionGrad.Query", grad.Query, op.Query.Rows, width)
		p.d_key = d.values("AttentionGrad.Key", grad.Key, op.Key.Rows, width)
		p.d_value = d.values("AttentionGrad.Value", grad.Value, op.Key.Rows, width)
		if k, blocks, ok := d.tileKernel("tilesbackward", "tile_attention_backward", p); ok {
			launch(d, kernel{k.Unit, "attention_expected"}, ceilDiv(4*op.Query.Rows*op.Heads, threads), p, p.out, p.d_out)
			launch(d, k, blocks, p, p.query, p.key, p.value, p.d_out, p.d_query, p.d_key, p.d_value)
		} else {
			d.launchPlain("attention_backward_queries", p, op.MaxQueries, p.query, p.key, p.value, p.out, p.d_out, p.d_query)
			d.launchPlain("attention_backward_keys", p, op.MaxKeys, p.query, p.key, p.value, p.out, p.d_out, p.d_key, p.d_value)
		}
	})
}
