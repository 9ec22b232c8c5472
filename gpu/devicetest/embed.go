package devicetest

import "chorus/gpu"

// dropout returns the operand, and the factor that it gives each element.
func (c *trial) dropout(on bool, rows, cols int) (gpu.Dropout, matrix) {
	if !on {
		return gpu.Dropout{}, fill(rows, cols, func(int, int) float64 { return 1 })
	}
	keys := c.ints(c.between(rows, -1<<31, 1<<31))
	d := gpu.Dropout{Rate: 0.05 + 0.6*c.rand.Float32(), Keys: keys.Tensor, Site: c.rand.Uint32()}
	return d, fill(rows, cols, func(r, col int) float64 {
		if d.Keeps(d.RowSeed(int32(keys.values[0][r])), col) {
			return 1 / (1 - float64(d.Rate))
		}
		return 0
	})
}

func checkEmbed(c *trial) { c.embed(c.size(300), c.width(150)) }

// wideRows are wider than what the threads that share a row on a GPU take at once.
var wideRows = []int{257, 512, 1024, 1031}

func checkWideEmbed(c *trial) { c.embed(c.size(70), wideRows[c.option(len(wideRows))]) }

func (c *trial) embed(rows, width int) {
	vocabulary, places := c.size(40), c.size(30)
	table, sinusoids, out := c.random(vocabulary, width), c.random(places, width), c.workingOutput(rows, width)
	ids, positions := c.ints(c.between(rows, -2, vocabulary)), c.ints(c.between(rows, 0, places))
	dropout, factors := c.dropout(c.flag(), rows, width)
	op := gpu.Embed{
		Table: table.Tensor, IDs: ids.Tensor, Sinusoids: sinusoids.Tensor, Positions: positions.Tensor,
		Scale: 1 + 3*c.rand.Float32(), Dropout: dropout, Out: out.Tensor,
	}
	c.device.Embed(op)
	c.expect("Out", out, factors.mapped(func(r, col int, factor float64) float64 {
		x := sinusoids.values[int(positions.values[0][r])][col]
		if id := int(ids.values[0][r]); id >= 0 {
			x += float64(op.Scale) * table.values[id][col]
		}
		return factor * x
	}))

	dOut, dTable := c.workingRandom(rows, width), c.random(vocabulary, width).changing()
	c.device.EmbedBackward(op, gpu.EmbedGrad{IDs: ids.values.int32s(), Out: dOut.Tensor, Table: dTable.Tensor})
	added := zeros(vocabulary, width)
	for r, id := range ids.values[0] {
		for col := 0; id >= 0 && col < width; col++ {
			added[int(id)][col] += float64(op.Scale) * factors[r][col] * dOut.values[r][col]
		}
	}
	c.expect("the gradient of Table", dTable, dTable.values.plus(added))
}
