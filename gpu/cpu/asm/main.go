// Command asm writes the amd64 kernels of gpu/cpu. Each is described once and
// emitted for both vector widths; kernels.go in that package says what it
// computes. Run it with "go generate ./gpu/cpu".
//
// Operands are in Go's order, with the destination last: VSUBPS(b, a, c) is c = a − b.
package main

import x86 "github.com/mmcloughlin/avo/build"

func main() {
	for _, w := range []width{avx2, avx512} {
		w.tile()
		w.copyRows()
		w.addScaled()
		w.affine()
		w.dropout()
		w.relu()
		w.reluBackward()
		w.swish()
		w.swishBackward()
		w.norm()
		w.normBackward()
		w.maxAndSum()
		w.exp()
		w.softmaxBackward()
		w.firstAbove()
		w.squareSum()
		w.adam()
	}
	transpose()
	widen()
	round("round", false)
	round("emulatedRound", true)
	reluBackwardHalves()
	pairRows()
	pairTile("pairTile", false)
	pairTile("emulatedPairTile", true)
	int8Tile()
	quantiseRow()
	x86.Generate()
}
