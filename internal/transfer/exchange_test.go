package transfer

import (
	"testing"

	"chorus/gpu"
	"chorus/gpu/cpu"
)

func TestATensorIsClaimedOnceAndOnItsOwnDevice(t *testing.T) {
	own, other := cpu.New(1), cpu.New(1)
	defer func() { _, _ = own.Close(), other.Close() }()
	tensor, err := gpu.NewVector(own, 4)
	if err != nil {
		t.Fatal(err)
	}
	var e Exchange
	e.Share("inbox", tensor)
	for i, try := range []struct {
		name   string
		device gpu.Device
		want   bool
	}{{"another", own, false}, {"inbox", other, false}, {"inbox", own, true}, {"inbox", own, false}} {
		_, done, claimed := e.Claim(try.name, try.device)
		if claimed != try.want {
			t.Errorf("try %d: claimed is %v", i, claimed)
		}
		if claimed {
			done(true)
		}
	}
	if !e.Release("inbox") {
		t.Error("the owner is not told that it was filled")
	}
}
