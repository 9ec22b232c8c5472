// Package align measures the aligner and its score on real text. docs/design/aligner.md explains the figures.
//
//	go run ./bench align [-half 0|1] [-seed S] [-seeds N] [-only REGEXP] links ARTICLES.tsv [LEXICON...]
//	go run ./bench align [-half 0|1] unrelated ARTICLES.tsv [LEXICON...]
//	go run ./bench align chapters INTERTEXT_FOLDER [LEXICON...]
//	go run ./bench align guide SOURCE.pdf TARGET.pdf HTML_FOLDER [LEXICON...]
//	go run ./bench align [-seed S] scores PAIRS...
package align

import (
	"flag"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/corpus/read"
)

const from, to = harness.From, harness.To

type bench struct {
	*harness.Bench
	half        int
	seed, seeds uint64
	only        string

	lexicon []read.Pair
}

// Command declares the flags, and returns the benchmark.
func Command(h *harness.Bench) func() {
	b := &bench{Bench: h}
	flag.IntVar(&b.half, "half", 1, "the articles to use: 0 for the even ones, on which the aligner was tuned, or 1 for the odd")
	flag.Uint64Var(&b.seed, "seed", 101, "the first seed")
	flag.Uint64Var(&b.seeds, "seeds", 5, "how many seeds")
	flag.StringVar(&b.only, "only", "", "a regular expression for the settings of links to run")
	return b.run
}

func (b *bench) run() {
	args := flag.Args()
	measure := map[string]func(string){"links": b.measureLinks, "unrelated": b.measureUnrelated, "chapters": b.measureChapters}[flag.Arg(0)]
	switch {
	case len(args) >= 4 && args[0] == "guide":
		b.measureGuide(args[1], args[2], args[3], args[4:])
	case len(args) >= 2 && args[0] == "scores":
		b.measureScores(args[1:])
	case len(args) >= 2 && measure != nil:
		if len(args) > 2 {
			b.lexicon = must.Get(harness.ReadPairs(b.Context, args[2:]...))
		}
		measure(args[1])
	default:
		must.Failf("usage: bench align links|unrelated ARTICLES.tsv [LEXICON...] | chapters INTERTEXT_FOLDER [LEXICON...] | " +
			"guide SOURCE.pdf TARGET.pdf HTML_FOLDER [LEXICON...] | scores PAIRS [PAIRS...]")
	}
}
