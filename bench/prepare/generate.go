package prepare

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/corpus/read"
)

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
