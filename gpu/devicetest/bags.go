package devicetest

import (
	"math"

	"chorus/gpu"
)

// checkTable wants the very bits of a plain sum, from the device's table if it has one, and from the host's.
func checkTable(c *trial) {
	rows, cols := c.size(50), c.size(300)
	host := gpu.HostTable{Rows: make([]float32, rows*cols), Bias: make([]float32, cols)}
	for _, values := range [][]float32{host.Rows, host.Bias} {
		for i := range values {
			values[i] = float32(c.rand.NormFloat64() * math.Exp(3*c.rand.NormFloat64()))
		}
	}
	tables := []gpu.Table{host}
	if bagger, is := c.device.(gpu.Bagger); is {
		table, err := bagger.NewTable(host)
		if err != nil {
			c.failf("NewTable: %v", err)
		}
		defer table.Close()
		tables = append(tables, table)
	}
	for _, n := range []int{c.size(70), 0, 1} {
		var bags gpu.Bags
		var want []float32
		for range n {
			start, scale := len(bags.IDs), c.rand.Float32()
			for range c.rand.IntN(3) * c.size(40) {
				bags.IDs = append(bags.IDs, int32(c.rand.IntN(rows)))
			}
			bags.Ends, bags.Scales = append(bags.Ends, int32(len(bags.IDs))), append(bags.Scales, scale)
			for col, sum := range host.Bias {
				for _, id := range bags.IDs[start:] {
					sum += host.Rows[int(id)*cols+col]
				}
				want = append(want, sum*scale)
			}
		}
		for _, table := range tables {
			got := make([]float32, len(want))
			if err := table.Sum(got, bags); err != nil {
				c.failf("Sum: %v", err)
			}
			for i := range want {
				if math.Float32bits(got[i]) != math.Float32bits(want[i]) {
					c.failf("a %T gives %v for bag %d, column %d, want %v", table, got[i], i/cols, i%cols, want[i])
				}
			}
		}
	}
}
