// Package align measures the aligner and its score on real text. docs/design/aligner.md explains the figures.
//
//	go run ./bench align [-half 0|1] [-seed S] [-seeds N] [-only REGEXP] links ARTICLES.tsv [LEXICON...]
//	go run ./bench align [-half 0|1] unrelated ARTICLES.tsv [LEXICON...]
//	go run ./bench align [-v] chapters INTERTEXT_FOLDER [LEXICON...]
//	go run ./bench align [-v] guide SOURCE.pdf TARGET.pdf HTML_FOLDER [LEXICON...]
//	go run ./bench align [-seed S] scores PAIRS...
package align

import (
	"context"
	"errors"
	"flag"

	"chorus/bench/harness"
	"chorus/internal/corpus/read"
)

const from, to = harness.From, harness.To

type bench struct {
	half        int
	seed, seeds uint64
	only        string
	verbose     bool

	lexicon []read.Pair
}

// Command declares the flags, and returns the benchmark.
func Command(*harness.Bench) func(context.Context) error {
	b := &bench{}
	flag.IntVar(&b.half, "half", 1, "the articles to use: 0 for the even ones, on which the aligner was tuned, or 1 for the odd")
	flag.Uint64Var(&b.seed, "seed", 101, "the first seed")
	flag.Uint64Var(&b.seeds, "seeds", 5, "how many seeds")
	flag.StringVar(&b.only, "only", "", "a regular expression for the settings of links to run")
	flag.BoolVar(&b.verbose, "v", false, "print the pairs of guide that are not right, or the figures of each chapter")
	return b.run
}

func (b *bench) run(ctx context.Context) (err error) {
	args := flag.Args()
	measure := map[string]func(context.Context, string) error{"links": b.measureLinks, "unrelated": b.measureUnrelated, "chapters": b.measureChapters}[flag.Arg(0)]
	switch {
	case len(args) >= 4 && args[0] == "guide":
		return measureGuide(ctx, args[1], args[2], args[3], args[4:], b.verbose)
	case len(args) >= 2 && args[0] == "scores":
		return measureScores(ctx, args[1:], b.seed)
	case len(args) < 2 || measure == nil:
		return errors.New("usage: bench align links|unrelated ARTICLES.tsv [LEXICON...] | chapters INTERTEXT_FOLDER [LEXICON...] | " +
			"guide SOURCE.pdf TARGET.pdf HTML_FOLDER [LEXICON...] | scores PAIRS [PAIRS...]")
	case len(args) > 2:
		if b.lexicon, err = harness.ReadPairs(ctx, args[2:]...); err != nil {
			return err
		}
	}
	return measure(ctx, args[1])
}
