// Package prepare measures prepare, and the start of train, on two corpora of generated pairs. It prints a Markdown
// table, and fails if any target is missed. Run it on an idle Linux machine with two cores and 6 GB free in TMPDIR.
//
//	go run ./bench prepare -chorus bin/chorus -data tatoeba.tsv.gz
package prepare

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/corpus/read"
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

// readSeeds returns the distinct pairs of a file that fit a row of two cells.
func (b bench) readSeeds(path string) []read.Pair {
	pairs := must.Get(harness.ReadPairs(b.Context, path))
	seen := map[[2]string]bool{}
	pairs = slices.DeleteFunc(pairs, func(pair read.Pair) bool {
		sides := [2]string{pair.Source, pair.Target}
		repeated := seen[sides]
		seen[sides] = true
		return repeated || strings.ContainsAny(pair.Source+pair.Target, "\t\"")
	})
	if len(pairs) == 0 {
		must.Failf("every pair of %s has a tab or a quotation mark", path)
	}
	return pairs
}

// generate writes the seeds again and again, with the round's number after both sides, so that all pairs differ.
func (b bench) generate(path string, seeds []read.Pair, pairs int64) {
	file := must.Get(os.Create(path))
	out := bufio.NewWriterSize(file, 1<<20)
	for i := range pairs {
		seed, round := seeds[i%int64(len(seeds))], i/int64(len(seeds))
		must.Get(fmt.Fprintf(out, "%s %d\t%s %d\n", seed.Source, round, seed.Target, round))
		must.Do(b.Context.Err())
	}
	// Or prepare's own syncs would wait for this file.
	must.Do(errors.Join(out.Flush(), file.Sync(), file.Close()))
}
