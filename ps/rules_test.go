package ps

import (
	"math"
	"testing"
)

func TestScheduleWarmsUpAndDecays(t *testing.T) {
	for _, c := range []struct {
		warmup, step int64
		want         float64
	}{
		{100, 1, 0.02}, {100, 50, 1}, {100, 100, 2}, {100, 400, 1}, {100, 1e12, 2e-5},
		{0, 1, 2}, {0, 16, 0.5},
	} {
		if got := (Schedule{Peak: 2, Warmup: c.warmup}).Rate(c.step); !(math.Abs(got-c.want) <= 1e-12*c.want) {
			t.Errorf("with a warm-up of %d, step %d has rate %g, want %g", c.warmup, c.step, got, c.want)
		}
	}
}

func TestClipScale(t *testing.T) {
	for _, c := range []struct{ norm, limit, want float64 }{
		{0, 1, 1}, {0.5, 1, 1}, {2, 2, 1}, {8, 2, 0.25}, {1e9, 0, 1}, {0, 0, 1},
	} {
		if got := ClipScale(c.norm, c.limit); got != c.want {
			t.Errorf("ClipScale(%g, %g) = %g, want %g", c.norm, c.limit, got, c.want)
		}
	}
}

func TestNormAddsBlocksWithoutOverflow(t *testing.T) {
	if got := Norm([]float32{9, 0, 16}); got != 5 {
		t.Errorf("the norm is %g, want 5", got)
	}
	if got := Norm([]float32{0x1p127, 0x1p127}); got != 0x1p64 {
		t.Errorf("the norm is %g, want 2^64", got)
	}
}

func TestRangesCoverTheWeightsWithEvenWholeBlocks(t *testing.T) {
	for _, size := range []int{1, Block - 1, Block, Block + 1, 7 * Block, 23*Block + 5} {
		for shards := 1; shards <= 30; shards++ {
			ranges := Ranges(size, shards)
			end, fewest, most := 0, size, 0
			for _, r := range ranges {
				if r.From != end || r.From%Block != 0 || r.Len() < 1 {
					t.Fatalf("Ranges(%d, %d) = %v", size, shards, ranges)
				}
				end, fewest, most = r.To, min(fewest, blocks(r.Len())), max(most, blocks(r.Len()))
			}
			if end != size || most-fewest > 1 || len(ranges) != min(shards, blocks(size)) {
				t.Fatalf("Ranges(%d, %d) = %v", size, shards, ranges)
			}
		}
	}
}
