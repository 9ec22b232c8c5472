package paced

import (
	"slices"
	"time"

	"chorus/gpu"
)

// A table works out its first sums on the host, and gives those again for all later bags. So they are as hard to balance as real ones.
type table struct {
	gpu.HostTable
	first []float32
}

// NewTable copies nothing.
func (*Device) NewTable(host gpu.HostTable) (gpu.Table, error) { return &table{HostTable: host}, nil }

// Sum takes the time of its kernel and its four copies, beside the queue.
func (t *table) Sum(sums []float32, bags gpu.Bags) error {
	cols := len(t.Bias)
	seconds := float64(4*bags.Values(cols))/busRate + float64(4*len(bags.IDs)*cols)/memoryRate
	done := event(time.Now().Add(5*launchTime + time.Duration(seconds*float64(time.Second))))
	if len(t.first) < len(sums) {
		_ = t.HostTable.Sum(sums, bags) // it never fails
		t.first = slices.Clone(sums)
	}
	copy(sums, t.first)
	return done.Wait()
}
