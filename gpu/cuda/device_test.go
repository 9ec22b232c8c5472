//go:build cuda

package cuda

import (
	"errors"
	"testing"

	"chorus/gpu"
	"chorus/gpu/cuda/standin"
	"chorus/gpu/devicetest"
)

// TestMain keeps the first card's context alive, since a real one takes about a
// second to make and every check would make it anew.
func TestMain(m *testing.M) {
	if device, err := Open(0); err == nil { // or else each test says why not
		defer func() { _ = device.Close() }() // a test may have made it fault
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open opens the n-th card, going round those that there are.
func open(t *testing.T, n int) *Device {
	t.Helper()
	count, err := Count()
	must(t, err)
	device, err := Open(n % max(count, 1))
	must(t, err)
	t.Cleanup(func() { must(t, device.Close()) })
	return device
}

func upload(t *testing.T, device *Device, host gpu.Tensor) gpu.Tensor {
	t.Helper()
	vector, err := gpu.NewVector(device, host.Len())
	must(t, err)
	vector.Kind = host.Kind
	device.Copy(vector, host)
	return vector
}

func mustHold(t *testing.T, vector gpu.Tensor, want float32) {
	t.Helper()
	got, device := make([]float32, 1), vector.Buffer.Device()
	device.Copy(gpu.Floats(got), vector)
	must(t, device.Record().Wait())
	if got[0] != want {
		t.Fatalf("the vector holds %v, want %v", got[0], want)
	}
}

func TestDevice(t *testing.T) {
	// A check's first device is on the first card, and its others on the second.
	opened := map[*testing.T]int{}
	devicetest.Run(t, func(t *testing.T) gpu.Device {
		opened[t]++
		return open(t, min(opened[t]-1, 1))
	})
}

func TestRunningOutOfMemoryIsNoFailure(t *testing.T) {
	device := open(t, 0)
	vector := upload(t, device, gpu.Floats([]float32{3}))
	if _, err := device.Alloc(device.Info().Memory); !errors.Is(err, gpu.ErrOutOfMemory) {
		t.Fatalf("got %v", err)
	}
	device.Add(vector, upload(t, device, gpu.Floats([]float32{4})))
	mustHold(t, vector, 7)
}

func TestOnlyWaitWaits(t *testing.T) {
	_, found := standin.Counters()
	if count, _ := Count(); !found || count < 2 {
		t.Skip("this needs the stand-in's counts, and both its cards")
	}
	first, second := open(t, 0), open(t, 1)
	before, _ := standin.Counters()
	src, dst := upload(t, first, gpu.Floats([]float32{3})), upload(t, second, gpu.Floats([]float32{4}))
	second.Await(first.Record())
	second.Copy(dst, src)
	if after, _ := standin.Counters(); after.HostWaits != before.HostWaits || after.PeerCopies != before.PeerCopies+1 {
		t.Errorf("the counts went from %+v to %+v", before, after)
	}
	mustHold(t, dst, 3)
}

func TestAnEventOfAClosedDeviceHasHappened(t *testing.T) {
	first, second := open(t, 0), open(t, 1)
	event := first.Record()
	must(t, first.Close())
	second.Await(event)
	mustHold(t, upload(t, second, gpu.Floats([]float32{3})), 3)
	if err := first.Record().Wait(); !errors.Is(err, errClosed) {
		t.Errorf("a closed device reports %v", err)
	}
}
