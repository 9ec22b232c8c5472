// Package devicetest holds any gpu.Device to plain float64 references.
//
// Each check runs on seeded random shapes. Every operand is a strided view in
// the middle of a buffer of guards, which are NaN, so that reading one spoils the
// result. Writing a guard, or changing an input, fails the check too.
//
// A device with Info.BFloat16 takes the checks of the layers a second time, in
// that kind. A gpu.Packer and gpu.Cores have checks of their own.
// With go test -short, a few rounds of each small check run.
package devicetest

import (
	"math/rand/v2"
	"testing"

	"chorus/gpu"
)

// Traits say when a check runs.
type traits uint8

const (
	float32s    traits = 1 << iota // with working operands in Float32
	bfloat16s                      // with them in BFloat16, on a device that has it
	large                          // not with -short
	alsoAligned                    // a second time, with the aligned operands of a real model
	packers                        // only on a gpu.Packer
	withLanes                      // only on gpu.Cores

	bothKinds = float32s | bfloat16s
	allWays   = bothKinds | alsoAligned
)

type check struct {
	name   string
	rounds int
	run    func(*trial)
	traits traits
}

var checks = []check{
	{"Info", 1, checkInfo, float32s},
	{"Alloc", 1, checkAlloc, float32s},
	{"Copy", 24, checkCopy, bothKinds},
	{"Rounding", 6, checkRounding, bfloat16s},
	{"LargeTransfer", 1, checkLargeTransfer, float32s | large},
	{"Zero", 12, checkZero, bothKinds},
	{"CopyBetweenDevices", 6, checkCopyBetweenDevices, bothKinds},
	{"Order", 2, checkOrder, float32s},
	{"ConcurrentCalls", 1, checkConcurrentCalls, float32s},
	{"WrongShapes", 1, checkWrongShapes, float32s},
	{"Embed", 24, checkEmbed, allWays},
	{"WideEmbed", 2 * len(wideRows), checkWideEmbed, allWays},
	{"Linear", 96, checkLinear, allWays},
	{"LargeLinear", 2 * len(largeLinears), checkLargeLinear, bothKinds | large},
	{"LinearToFloat32", 12, checkLinearToFloat32, bfloat16s | alsoAligned},
	{"LinearNonFinite", 6, checkLinearNonFinite, allWays},
	{"AddNorm", 48, checkAddNorm, allWays},
	{"WideAddNorm", 4 * len(wideRows), checkWideAddNorm, allWays},
	{"AddNormNonFinite", 4, checkAddNormNonFinite, bothKinds},
	{"Attention", 48, checkAttention, allWays},
	{"AttentionUsualHeads", 4 * len(usualHeads), checkAttentionUsualHeads, bothKinds},
	{"AttentionKeyRows", 24, checkAttentionKeyRows, allWays},
	{"AttentionNonFinite", 4, checkAttentionNonFinite, allWays},
	{"CrossEntropy", 32, checkCrossEntropy, bothKinds},
	{"CrossEntropyNonFinite", 8, checkCrossEntropyNonFinite, bothKinds},
	{"TopK", plainTopKRounds + 24, checkTopK, float32s},
	{"TopKTies", 12, checkTopKTies, float32s},
	{"TopKNaN", 9, checkTopKNaN, float32s},
	{"TopKSampler", 48, checkSampler, float32s},
	{"TopKSamplerTail", 1, checkSamplerTail, float32s},
	{"Download", 6, checkDownload, float32s},
	{"Table", 12, checkTable, float32s},
	{"Add", 12, checkAdd, float32s},
	{"Round", 6, checkRound, float32s},
	{"SquareSums", 24, checkSquareSums, float32s},
	{"Rescale", 32, checkRescale, float32s},
	{"Adam", 16, checkAdam, float32s},
	{"ClosedGates", 2, checkClosedGates, bfloat16s},
	{"Combine", 64, checkCombine, bothKinds},
	{"Multiply", 12, checkMultiply, allWays},
	{"OptimizerPlaces", 8, checkOptimizerPlaces, float32s},
	{"PackedLinear", 48, checkPackedLinear, float32s | alsoAligned | packers},
	{"LargePackedLinear", 3 * len(largePackedLinears), checkLargePackedLinear, float32s | large | packers},
	{"LargestSums", 3, checkLargestSums, float32s | large | packers},
	{"Int8Layout", 24, checkInt8Layout, float32s | packers},
	{"PackedEmbed", 18, checkPackedEmbed, float32s | packers},
	{"Scatter", 12, checkScatter, bothKinds | packers},
	{"CachedAttention", 5 * len(cachedHeads), checkCachedAttention, bfloat16s | packers},
	{"Choose", 36, checkChoose, float32s | packers},
	{"ChooseTies", 6, checkChooseTies, float32s | packers},
	{"ChooseNonFinite", 10, checkChooseNonFinite, float32s | packers},
	{"Lanes", 2, checkLanes, float32s | withLanes},
}

// Run checks the devices that open returns, and closes them. It has up to two
// open at once.
func Run(t *testing.T, open func(t *testing.T) gpu.Device) {
	device := open(t)
	info := device.Info()
	_, isPacker := device.(gpu.Packer)
	_, hasLanes := device.(gpu.Cores)
	if err := device.Close(); err != nil {
		t.Fatalf("Close: %v", err)
	}
	for _, check := range checks {
		if (check.traits&large != 0 && testing.Short()) || (check.traits&packers != 0 && !isPacker) || (check.traits&withLanes != 0 && !hasLanes) {
			continue
		}
		name, kind := "", gpu.Float32
		if check.traits&float32s != 0 {
			name = check.name
			t.Run(name, func(t *testing.T) { check.runRounds(t, open, kind, false) })
		}
		if check.traits&bfloat16s != 0 && info.BFloat16 {
			name, kind = check.name+"InBFloat16", gpu.BFloat16
			t.Run(name, func(t *testing.T) { check.runRounds(t, open, kind, false) })
		}
		if check.traits&alsoAligned != 0 && name != "" {
			t.Run(name+"Aligned", func(t *testing.T) { check.runRounds(t, open, kind, true) })
		}
	}
}

func (k check) runRounds(t *testing.T, open func(t *testing.T) gpu.Device, kind gpu.Kind, aligned bool) {
	opener := func() gpu.Device {
		device := open(t)
		t.Cleanup(func() {
			if err := device.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		})
		return device
	}
	device := opener()
	for round := range k.rounds {
		// Rounds that lie 5 apart differ in their first options.
		if left := k.rounds - 1 - round; testing.Short() && (left%5 != 0 || left >= 20) {
			continue
		}
		c := &trial{t: t, device: device, open: opener, kind: kind, aligned: aligned, round: round, options: 1, rand: rand.New(rand.NewPCG(1, uint64(round)))}
		k.run(c)
		c.finish()
	}
}

// A trial is one round of a check.
type trial struct {
	t        *testing.T
	device   gpu.Device
	open     func() gpu.Device
	kind     gpu.Kind // of the working operands, which gpu/ops.go marks *
	aligned  bool     // whether every operand is aligned and has no gaps
	round    int
	rand     *rand.Rand
	operands []*operand
	options  int // the product of the counts of the options taken so far
}

// option returns a number below count. Successive rounds go through every
// combination of a check's options.
func (c *trial) option(count int) int {
	choice := c.round / c.options % count
	c.options *= count
	return choice
}

func (c *trial) flag() bool { return c.option(2) == 1 }

// size returns a number from 1 to limit, often a small one or one near a power of two.
func (c *trial) size(limit int) int {
	switch c.rand.IntN(4) {
	case 0:
		return min(1+c.rand.IntN(8), limit)
	case 1:
		return min(8<<c.rand.IntN(5)+c.rand.IntN(3)-1, limit)
	}
	return 1 + c.rand.IntN(limit)
}

// width is a size, which makes whole vectors of 16 bytes if operands are aligned.
func (c *trial) width(limit int) int {
	if c.aligned {
		return (c.size(limit) + 7) / 8 * 8
	}
	return c.size(limit)
}

func (c *trial) failf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf("round %d: "+format, append([]any{c.round}, args...)...)
}

func (c *trial) wait(device gpu.Device) {
	c.t.Helper()
	if err := device.Record().Wait(); err != nil {
		c.failf("the device failed: %v", err)
	}
}
