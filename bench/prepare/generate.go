package prepare

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"chorus/bench/harness"
	"chorus/internal/corpus/read"
)

// readSeeds returns the distinct pairs of a file that fit a row of two cells.
func readSeeds(ctx context.Context, path string) ([]read.Pair, error) {
	pairs, err := harness.ReadPairs(ctx, path)
	seen := map[[2]string]bool{}
	pairs = slices.DeleteFunc(pairs, func(pair read.Pair) bool {
		sides := [2]string{pair.Source, pair.Target}
		repeated := seen[sides]
		seen[sides] = true
		return repeated || strings.ContainsAny(pair.Source+pair.Target, "\t\"")
	})
	if err == nil && len(pairs) == 0 {
		err = fmt.Errorf("every pair of %s has a tab or a quotation mark", path)
	}
	return pairs, err
}

// generate writes the seeds again and again, with the round's number after both sides, so that all pairs differ.
func generate(ctx context.Context, path string, seeds []read.Pair, pairs int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for i := int64(0); i < pairs && err == nil; i++ {
		seed, round := seeds[i%int64(len(seeds))], i/int64(len(seeds))
		_, err = fmt.Fprintf(out, "%s %d\t%s %d\n", seed.Source, round, seed.Target, round)
		err = errors.Join(err, ctx.Err())
	}
	// Or prepare's own syncs would wait for this file.
	return errors.Join(err, out.Flush(), file.Sync(), file.Close())
}
