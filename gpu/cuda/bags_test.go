//go:build cuda

package cuda

import (
	"slices"
	"testing"

	"chorus/gpu"
	"chorus/gpu/cuda/standin"
)

func TestTheLargestSumFits(t *testing.T) {
	if testing.Short() {
		t.Skip("compute-sanitizer would take long")
	}
	const bags, cols = 1021, 3
	host, full := gpu.HostTable{Rows: []float32{1, 2, 3, 4, 5, 6}, Bias: []float32{7, 8, 9}}, gpu.Bags{}
	full.IDs, full.Scales = slices.Repeat([]int32{1}, gpu.BagValues-bags*(2+cols)), slices.Repeat([]float32{0.5}, bags)
	for i := range bags {
		full.Ends = append(full.Ends, int32(len(full.IDs)*(i+1)/bags))
	}
	table, err := open(t, 0).NewTable(host)
	must(t, err)
	defer table.Close()
	got, want := make([]float32, bags*cols), make([]float32, bags*cols)
	must(t, table.Sum(got, full))
	if must(t, host.Sum(want, full)); full.Values(cols) != gpu.BagValues || !slices.Equal(got, want) {
		t.Errorf("the sums of %d values begin with %v, want %v", full.Values(cols), got[:cols], want[:cols])
	}
}

// The stand-in runs queued work only when something waits for it.
func TestASumLeavesTheQueueAlone(t *testing.T) {
	if _, found := standin.Counters(); !found {
		t.Skip("only the stand-in can show this")
	}
	device := open(t, 0)
	vector := upload(t, device, gpu.Floats([]float32{3}))
	ready := device.Record()
	must(t, ready.Wait())
	device.Add(vector, vector)

	table, err := device.NewTable(gpu.HostTable{Rows: []float32{1, 2}, Bias: []float32{4}})
	must(t, err)
	defer table.Close()
	sum, held := []float32{0}, []float32{0}
	must(t, table.Sum(sum, gpu.Bags{IDs: []int32{1, 0, 1}, Ends: []int32{3}, Scales: []float32{2}}))
	if must(t, device.Download(gpu.Floats(held), vector, ready)); sum[0] != 18 || held[0] != 3 {
		t.Errorf("the sum is %v, and the queue has left %v", sum, held)
	}
	mustHold(t, vector, 6)
}

func TestARefusedSumLeavesTheDeviceSound(t *testing.T) {
	device := open(t, 0)
	made, err := device.NewTable(gpu.HostTable{Rows: []float32{1}, Bias: []float32{4}})
	must(t, err)
	defer made.Close()
	made.(*table).kernel.threads = 2 * threads // more than it was compiled for
	if made.Sum([]float32{0}, gpu.Bags{Ends: []int32{0}, Scales: []float32{1}}) == nil {
		t.Error("the launch was not refused")
	}
	mustHold(t, upload(t, device, gpu.Floats([]float32{3})), 3)
}
