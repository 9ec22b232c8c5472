// Alignbench measures the aligner and its score on real text. docs/aligning.md explains the figures.
//
//	go run ./tests/alignbench [-half 0|1] [-seed S] [-seeds N] [-only REGEXP] links ARTICLES.tsv [LEXICON...]
//	go run ./tests/alignbench [-half 0|1] unrelated ARTICLES.tsv [LEXICON...]
//	go run ./tests/alignbench [-v] chapters INTERTEXT_FOLDER [LEXICON...]
//	go run ./tests/alignbench [-v] guide SOURCE.pdf TARGET.pdf HTML_FOLDER [LEXICON...]
//	go run ./tests/alignbench [-seed S] scores PAIRS...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"chorus/internal/corpus/read"
)

const from, to = "zh", "en"

func main() {
	var o linkOptions
	flag.IntVar(&o.half, "half", 1, "the articles to use: 0 for the even ones, on which the aligner was tuned, or 1 for the odd")
	flag.Uint64Var(&o.seed, "seed", 101, "the first seed")
	flag.Uint64Var(&o.seeds, "seeds", 5, "how many seeds")
	flag.StringVar(&o.only, "only", "", "a regular expression for the settings of links to run")
	verbose := flag.Bool("v", false, "print the pairs of guide that are not right, or the figures of each chapter")
	flag.Parse()
	ctx, args := context.Background(), flag.Args()
	err := errors.New("usage: alignbench links|unrelated ARTICLES.tsv [LEXICON...] | chapters INTERTEXT_FOLDER [LEXICON...] | " +
		"guide SOURCE.pdf TARGET.pdf HTML_FOLDER [LEXICON...] | scores PAIRS [PAIRS...]")
	switch {
	case len(args) >= 2 && args[0] == "links":
		err = measureLinks(ctx, args[1], args[2:], o)
	case len(args) >= 2 && args[0] == "unrelated":
		err = measureUnrelated(ctx, args[1], args[2:], o.half)
	case len(args) >= 2 && args[0] == "chapters":
		err = measureChapters(ctx, args[1], args[2:], *verbose)
	case len(args) >= 4 && args[0] == "guide":
		err = measureGuide(ctx, args[1], args[2], args[3], args[4:], *verbose)
	case len(args) >= 2 && args[0] == "scores":
		err = measureScores(ctx, args[1:], o.seed)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "alignbench:", err)
		os.Exit(1)
	}
}

func loadPairs(ctx context.Context, documentColumn string, files ...string) ([]read.Pair, error) {
	if len(files) == 0 {
		return nil, nil
	}
	pairs, _, err := read.Pairs(ctx, read.Input{Files: files, From: from, To: to, DocumentColumn: documentColumn})
	return pairs, err
}
