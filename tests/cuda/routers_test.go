//go:build cuda

package cuda

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"chorus/gpu"
)

// A cardWithoutTables leaves the routers to the host.
type cardWithoutTables struct{ gpu.Device }

// A cardWithTables counts those that are open, and the sources that they score.
type cardWithTables struct {
	gpu.Device
	open, sources atomic.Int64
}

type countingTable struct {
	gpu.Table
	card *cardWithTables
}

func (c *cardWithTables) NewTable(host gpu.HostTable) (gpu.Table, error) {
	table, err := c.Device.(gpu.Bagger).NewTable(host)
	c.open.Add(1)
	return countingTable{table, c}, err
}

func (c countingTable) Sum(sums []float32, bags gpu.Bags) error {
	c.card.sources.Add(int64(len(bags.Ends)))
	return c.Table.Sum(sums, bags)
}

func (c countingTable) Close() {
	c.card.open.Add(-1)
	c.Table.Close()
}

func TestRoutersRunOnTheCardAndChangeNothing(t *testing.T) {
	const flags, sources = "-k 3 --batch 5 --shared-steps 2 --steps 8 --precision fp32", 3 * 5 * 6 // a repeated call adds to those
	card := &cardWithTables{Device: openCard(t, 0)}
	got, want := play(t, []gpu.Device{card}, flags), play(t, []gpu.Device{cardWithoutTables{openCard(t, 0)}}, flags)
	if card.sources.Load() < sources || card.open.Load() != 0 || got.Noticed("routers") != 0 || len(got.Steps) != 8 {
		t.Fatalf("the card scored %d of %d sources in %d steps, and keeps %d tables: %v", card.sources.Load(), sources, len(got.Steps), card.open.Load(), got.Notices)
	}
	for i, step := range got.Steps {
		if !slices.Equal(step.Components, want.Steps[i].Components) {
			t.Errorf("step %d gives %v, and with routers on the host %v", step.Step, step.Components, want.Steps[i].Components)
		}
	}
}

func TestARoutedRunResumesToTheSameWeights(t *testing.T) {
	t.Parallel()
	const flags = "-k 2 --shared-steps 2 --decay 0 --weight-decay 0.5 --dropout 0.1 --validate-every 5 --device cuda:0 --steps " // nothing follows --steps
	r := train(t, flags+"5", "STANDIN_SEED=2")
	_, stderr := r.training(flags + "10").succeed(t)
	mustSay(t, stderr, "resuming from step 5")
	if got, want := r.outcome(t), train(t, flags+"10").outcome(t); got != want || strings.Contains(stderr, "routers") {
		t.Errorf("got %v, want %v:\n%s", got, want, stderr)
	}
}
