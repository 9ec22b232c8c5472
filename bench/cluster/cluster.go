// Package cluster measures clusters of real chorus processes on this machine. It prints
// a Markdown table, and fails if any target is missed. Run it in the checkout, on an
// idle Linux machine with two cores and, for the paper preset, 16 GB of memory. The parts
// with limited links need root.
//
//	go run ./bench cluster -chorus bin/chorus -data pairs.tsv -parts recovery,scaling
package cluster

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"chorus/bench/harness"
	"chorus/bench/must"
)

type bench struct {
	*harness.Bench
	pairs, testPairs   string
	rounds, steps      int
	loadTime, slowTime time.Duration
	sharing            sharing

	prepared map[string]string // the pairs, by the preset whose vocabularies they have
	report   *harness.Report
}

// Command declares the flags, and returns the benchmark.
func Command(h *harness.Bench) func() {
	b := &bench{Bench: h, prepared: map[string]string{}, report: harness.NewReport("Measured")}
	parts := map[string]func(){
		"recovery": b.recovery, "load": b.load, "scaling": b.scaling, "paper": b.paper, "stream": b.stream, "status": b.status,
		"slow": b.slow, "gigabyte": b.gigabyte, "share": b.shareGigabit, "local": b.shareLocalSteps, "paced": b.paced,
		"flapping": b.flapping, "lost": b.lostWork, "pauses": b.pauses, "quality": b.localQuality, "simulation": b.simulation,
		"routing": b.routing,
	}
	const all = "recovery,load,scaling,paper,stream,status,flapping,lost,pauses,slow,gigabyte,share,local,quality,paced,routing,simulation"
	flag.StringVar(&b.pairs, "data", "", "a file of Chinese-English pairs")
	flag.StringVar(&b.testPairs, "test", "", "a file of test pairs, for the part quality")
	flag.IntVar(&b.rounds, "rounds", 3, "how often recovery, scaling and routing are measured")
	flag.IntVar(&b.steps, "steps", 5, "the fewest steady steps in each run of scaling")
	flag.DurationVar(&b.loadTime, "load", loadTarget, "how long the full load lasts")
	flag.DurationVar(&b.slowTime, "slow", loadTarget, "how long the slow link lasts")
	flag.StringVar(&b.sharing.preset, "share-preset", "base", "the component that two nodes train in the parts share and local")
	flag.IntVar(&b.sharing.tokens, "share-tokens", 25000, "target tokens for each of those nodes in a step")
	flag.IntVar(&b.sharing.steps, "share-steps", 3, "steady steps in each run of share and local that has no local steps")
	flag.IntVar(&b.sharing.localSteps, "local-steps", 12, "the local steps of the parts local and quality")
	flag.StringVar(&b.sharing.python, "python", "python3", "a Python that has PyTorch, for the part share")
	wanted := flag.String("parts", all, "what to measure")
	return func() {
		if b.pairs == "" || min(b.rounds, b.steps, b.sharing.tokens, b.sharing.steps, b.sharing.localSteps) < 1 || flag.NArg() > 0 {
			must.Failf("give -data FILE, at least one round, step and token, and no other arguments; -h lists the flags")
		}
		err := b.MeasureParts(harness.ChooseParts(*wanted, strings.Split(all, ",")), func(name string) { parts[name]() })
		fmt.Print(b.report)
		must.Do(errors.Join(err, b.report.Missed))
	}
}

func (b *bench) atLeast(what, measured string, share, target float64) {
	b.report.Judge(what, "at least "+harness.Percent(target), share >= target, measured)
}
