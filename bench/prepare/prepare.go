// Package prepare measures prepare, and the start of train, on two corpora of generated pairs. It prints a Markdown
// table, and fails if any target is missed. Run it on an idle Linux machine with two cores and 6 GB free in TMPDIR.
//
//	go run ./bench prepare -chorus bin/chorus -data tatoeba.tsv.gz
package prepare

import (
	"flag"
	"fmt"

	"chorus/bench/harness"
	"chorus/bench/must"
)

type bench struct{ *harness.Bench }

// Command declares the flags, and returns the benchmark.
func Command(h *harness.Bench) func() {
	b := bench{Bench: h}
	seedFile := flag.String("data", "", "a file of Chinese-English pairs, from which the corpora are made")
	small := flag.Int64("small", 2_000_000, "pairs in the smaller corpus")
	large := flag.Int64("large", 20_000_000, "pairs in the larger")
	return func() {
		if *seedFile == "" || *small < 1 || *large <= *small || flag.NArg() > 0 {
			must.Failf("give -data FILE, a -large above -small, and no other arguments; -h lists the flags")
		}
		seeds := b.readSeeds(*seedFile)
		report := judge(b.measure(seeds, *small), b.measure(seeds, *large))
		fmt.Print(report)
		must.Do(report.Missed)
	}
}
