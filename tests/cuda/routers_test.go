//go:build cuda

package cuda

import (
	"slices"
	"sync/atomic"
	"testing"

	"chorus/gpu"
)

// A cardWithoutTables leaves the routers to the host.
type cardWithoutTables struct{ gpu.Device }

// A cardWithTables counts the sources that its routers score.
type cardWithTables struct {
	gpu.Device
	sources *atomic.Int64
}

type countingTable struct {
	gpu.Table
	sources *atomic.Int64
}

func (c cardWithTables) NewTable(host gpu.HostTable) (gpu.Table, error) {
	table, err := c.Device.(gpu.Bagger).NewTable(host)
	return countingTable{table, c.sources}, err
}

func (c countingTable) Sum(sums []float32, bags gpu.Bags) error {
	c.sources.Add(int64(len(bags.Ends)))
	return c.Table.Sum(sums, bags)
}

func TestRoutersRunOnTheCardAndChangeNothing(t *testing.T) {
	const flags, sources = "-k 3 --batch 5 --shared-steps 2 --steps 8 --precision fp32", 3 * 5 * 6
	var scored atomic.Int64
	got, want := play(t, []gpu.Device{cardWithTables{openCard(t, 0), &scored}}, flags), play(t, []gpu.Device{cardWithoutTables{openCard(t, 0)}}, flags)
	if scored.Load() != sources || got.Noticed("routers") != 0 || len(got.Steps) != 8 {
		t.Fatalf("the card scored %d of %d sources in %d steps: %v", scored.Load(), sources, len(got.Steps), got.Notices)
	}
	for i, step := range got.Steps {
		if !slices.Equal(step.Components, want.Steps[i].Components) {
			t.Errorf("step %d gives %v, and with routers on the host %v", step.Step, step.Components, want.Steps[i].Components)
		}
	}
}
