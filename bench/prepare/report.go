package prepare

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"chorus/bench/harness"
)

const (
	targetRate   = 100_000
	memoryBudget = 1_000_000_000
	startTarget  = 2 * time.Second
	// maxGrowth is how much more time a pair may take in the larger corpus, if time is to count as linear.
	maxGrowth = 1.2
	// minKept makes sure that the rate is not that of dropping pairs.
	minKept = 0.95
)

func (t trial) rate() float64 { return float64(t.pairs) / t.preparing.Seconds() }

func judge(small, large trial) *harness.Report {
	r := harness.NewReport("Smaller", "Larger")
	both := func(what, target string, measure func(trial) (string, bool)) {
		first, firstMet := measure(small)
		second, secondMet := measure(large)
		r.Judge(what, target, firstMet && secondMet, first, second)
	}
	quick := func(what string, first, second time.Duration) {
		r.Judge(what, fmt.Sprintf("under %g s", startTarget.Seconds()), max(first, second) < startTarget,
			fmt.Sprintf("%.2f s", first.Seconds()), fmt.Sprintf("%.2f s", second.Seconds()))
	}
	r.Note("Pairs", humanize.Comma(small.pairs), humanize.Comma(large.pairs))
	both("Pairs kept", fmt.Sprintf("at least %g%%", 100*minKept), func(t trial) (string, bool) {
		share := float64(t.kept) / float64(t.pairs)
		return harness.Percent(share), share >= minKept
	})
	both("Pairs a second", "at least "+humanize.Comma(targetRate), func(t trial) (string, bool) {
		return humanize.Comma(int64(t.rate())), t.rate() >= targetRate
	})
	growth := small.rate() / large.rate()
	r.Judge("Time for a pair, against the smaller", fmt.Sprintf("at most %g", maxGrowth), growth <= maxGrowth, "1", fmt.Sprintf("%.2f", math.Ceil(100*growth)/100))
	both("Peak resident memory", fmt.Sprintf("under %d MB", memoryBudget/1_000_000), func(t trial) (string, bool) {
		return fmt.Sprintf("%d MB", t.peakBytes/1_000_000), t.peakBytes < memoryBudget
	})
	quick("`train DATA` to the end of its first step", small.start, large.start)
	quick("The same, resuming", small.resume, large.resume)
	quick("The same, resuming as `train FILE`", small.resumeFromText, large.resumeFromText)
	return r
}
