package actors

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"

	"chorus/gpu"
)

// A kind is what nodes must share to compute the same bits. They gossip it.
type kind struct {
	// Build is the program's hash, and Source what it was built from and for.
	Build, Source string
	// Arithmetic is empty on a node with no device.
	Arithmetic string
}

// newKind describes this process.
func newKind(build string, devices []gpu.Device) kind {
	k := kind{Build: build, Source: runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		k.Source = info.Main.Version + " for " + runtime.GOARCH
	}
	if len(devices) > 0 {
		k.Arithmetic = devices[0].Info().Arithmetic
	}
	return k
}

// meta is the kind as gossip carries it.
func (k kind) meta() []byte {
	meta, _ := json.Marshal(k) // it holds only strings
	return meta
}

// admit says why a peer cannot be in one cluster with this node. A node with no
// device may be the plain program among CUDA ones, but of the same source.
func (k kind) admit(meta []byte) error {
	var peer kind
	if err := json.Unmarshal(meta, &peer); err != nil {
		return fmt.Errorf("it is another version of Chorus: %w", err)
	}
	const sameProgram = "copy one program to every node"
	switch computing := k.Arithmetic != "" && peer.Arithmetic != ""; {
	case k.Source != peer.Source:
		return fmt.Errorf("it is Chorus %s and this node is %s: %s", peer.Source, k.Source, sameProgram)
	case computing && k.Build != peer.Build:
		return fmt.Errorf("it runs build %s and this node build %s, which may compute different bits: %s", peer.Build, k.Build, sameProgram)
	case computing && k.Arithmetic != peer.Arithmetic:
		return fmt.Errorf("it computes with %s and this node with %s, which give different bits: use one kind of device (CHORUS_CPU=avx2 lowers a CPU's), or --device none",
			peer.Arithmetic, k.Arithmetic)
	}
	return nil
}
