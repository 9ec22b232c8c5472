//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import (
	"fmt"
	"slices"

	"chorus/gpu"
)

// Embed runs gpu.Embed.
func (d *Device) Embed(op gpu.Embed) {
	d.do(func() {
		rows, width := op.IDs.Cols, op.Table.Cols
		p := &C.Embed{
			table:     d.floats("Embed.Table", op.Table, op.Table.Rows, width),
			ids:       d.ints("Embed.IDs", op.IDs, 1, rows),
			sinusoids: d.floats("Embed.Sinusoids", op.Sinusoids, op.Sinusoids.Rows, width),
			positions: d.ints("Embed.Positions", op.Positions, 1, rows),
			out:       d.values("Embed.Out", op.Out, rows, width),
			dropout:   d.dropout(op.Dropout, rows),
			scale:     C.float(op.Scale),
		}
		launch(d, kernelOf("embed", "embed", 0, dense(p.out) && aligned(p.table, p.sinusoids)), chunkBlocks(p.out), p, p.out)
	})
}

// EmbedBackward computes the gradient of gpu.Embed.
func (d *Device) EmbedBackward(op gpu.Embed, grad gpu.EmbedGrad) {
	d.do(func() {
		rows, width := len(grad.IDs), op.Table.Cols
		p := &C.EmbedBackward{
			d_table: d.floats("EmbedGrad.Table", grad.Table, op.Table.Rows, width),
			d_out:   d.values("EmbedGrad.Out", grad.Out, rows, width),
			dropout: d.dropout(op.Dropout, rows),
			scale:   C.float(op.Scale),
		}
		plan, sorted := sortByID(grad.IDs, op.Table.Rows)
		onCard := d.newScratchpad().Take(gpu.Int32, 1, len(plan))
		d.upload(onCard, gpu.Ints(plan))
		segments := onCard.ColRange(sorted, len(plan))
		p.sorted_rows, p.segments = d.view("the sorted rows", onCard.ColRange(0, sorted)), d.view("the segments", segments.Reshape(segments.Cols/2, 2))

		touched := p.d_table
		touched.rows = p.segments.rows - 1
		launch(d, kernelOf("embed", "embed_backward", 0, dense(p.d_out) && aligned(p.d_table)), int(touched.rows)*slabsOf(p.d_out), p, p.d_out, touched, touched)
	})
}

// sortByID lists the rows that have a token, by id and then in order. After so many
// sorted rows come the segments of params.h.
func sortByID(ids []int32, vocabulary int) (plan []int32, sorted int) {
	if len(ids) > 0 && int(slices.Max(ids)) >= vocabulary {
		panic(fmt.Sprintf("cuda: EmbedGrad.IDs has %d, in a table of %d", slices.Max(ids), vocabulary))
	}
	places := make([]int32, vocabulary)
	for _, id := range ids {
		if id >= 0 {
			places[id]++
			sorted++
		}
	}
	plan = make([]int32, sorted, sorted+2*min(sorted, vocabulary)+2)
	var place int32
	for id, count := range places {
		if count > 0 {
			plan, places[id] = append(plan, int32(id), place), place
			place += count
		}
	}
	for row, id := range ids {
		if id >= 0 {
			plan[places[id]] = int32(row)
			places[id]++
		}
	}
	return append(plan, -1, place), sorted
}
