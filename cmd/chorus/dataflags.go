package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"chorus/internal/corpus"
	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/transformer"
	"chorus/internal/run"
)

// dataFlags say how files of text are prepared, for prepare and train alike.
type dataFlags struct {
	options      corpus.Options
	vocabFrom    string
	memory, part string
	set          *pflag.FlagSet
}

// forPairsOnly are the flags that monolingual text has no use for.
var forPairsOnly = []string{
	"source", "target", "columns", "document-column", "overlap", "source-unit", "word-dictionary", "max-ratio", "min-score", "keep-identical",
}

func (d *dataFlags) flags() *pflag.FlagSet {
	f, o := pflag.NewFlagSet("data", pflag.ContinueOnError), &d.options
	f.SortFlags, d.set = false, f
	f.StringVar(&o.From, "from", "", "the source language (default "+corpus.DefaultFrom+")")
	f.StringVar(&o.To, "to", "", "the target language (default "+corpus.DefaultTo+")")
	f.StringVar(&o.Source, "source", "", "a `file` of source lines, aligned with --target")
	f.StringVar(&o.Target, "target", "", "a `file` of target lines, aligned with --source")
	f.BoolVar(&o.Monolingual, "monolingual", false, "the files are target-language text, a sentence a line, for a language model; needs --vocab-from")
	f.StringVar(&o.Encoding, "encoding", "", "the `encoding` of files that are not UTF-8, such as gb18030")
	f.StringVar(&o.Columns, "columns", "", "the source's and the target's columns, by `names or numbers`, such as 2,4")
	f.StringVar(&o.DocumentColumn, "document-column", "", "the column of document ids, by its `name or number`, for --strategy topic")
	f.StringArrayVar(&o.Dev, "dev", nil, "a `file` of development pairs; repeat it for more, or for two aligned files")
	f.IntVar(&o.DevPairs, "dev-pairs", 0, "pairs to hold out when there is no --dev (default 2%, up to 2000)")
	f.StringArrayVar(&o.Exclude, "exclude", nil, "a `file` of pairs to keep out of training, such as a test set; repeat it for more")
	f.StringVar(&o.Overlap, "overlap", corpus.OverlapSide, "drop pairs that share a `side or pair` with the development set or --exclude")
	f.StringVar(&d.vocabFrom, "vocab-from", "", "use the vocabularies of this `DATA or MODEL`")
	f.IntVar(&o.SourceVocab, "source-vocab", 0, "most pieces in the source vocabulary (default from the preset)")
	f.IntVar(&o.TargetVocab, "target-vocab", 0, "most pieces in the target's, or in a shared one (default from the preset)")
	f.StringVar(&o.SourceUnit, "source-unit", "", "cut the source by `char, bpe or word` (default char without spaces, else bpe)")
	f.StringVar(&o.WordDictionary, "word-dictionary", "", "a gse dictionary `file`, for --source-unit word in a language without spaces")
	f.IntVar(&o.MaxLength, "max-length", corpus.DefaultMaxLength, "drop pairs with more tokens on a side")
	f.Float64Var(&o.Clean.MaxRatio, "max-ratio", clean.DefaultMaxRatio, "drop pairs with a side more than so many times as long as the other")
	f.Float64Var(&o.MinScore, "min-score", 0, "drop pairs that the aligner scores lower, from 0 to 1")
	f.BoolVar(&o.Clean.KeepIdentical, "keep-identical", false, "keep pairs whose two sides are the same")
	f.BoolVar(&o.Clean.AnyLanguage, "any-language", false, "keep pairs that seem to be in other languages")
	f.BoolVar(&o.KeepDuplicates, "keep-duplicates", false, "keep every copy of a pair")
	o.MaxLoss = f.Float64("max-loss", read.DefaultMaxLoss, "refuse a file that loses more than this share of its pairs")
	f.StringVar(&o.Rejects, "rejects", "", "write the dropped lines to this `file`, with their places and reasons")
	f.StringVar(&d.memory, "memory", "1GB", "the most memory for preparing, as a `size` such as 500MB or 8GB")
	f.StringVar(&d.part, "part", "", "prepare share `I/N` of the pairs, such as 1/4; every part takes the same files and flags")
	return f
}

// refuseIfMonolingual refuses any of these flags that was given beside --monolingual.
func (d *dataFlags) refuseIfMonolingual(names ...string) error {
	if i := slices.IndexFunc(names, d.set.Changed); i >= 0 && d.options.Monolingual {
		return fmt.Errorf("--%s does not go with --monolingual, which reads one language and learns no vocabulary: leave it out", names[i])
	}
	return nil
}

// parsed returns the options with what the flags hold as text.
func (d *dataFlags) parsed() (corpus.Options, error) {
	options := d.options
	if err := d.refuseIfMonolingual(forPairsOnly...); err != nil {
		return options, err
	}
	if options.MaxLength < 1 || options.MaxLength >= transformer.MaxTokens {
		return options, fmt.Errorf("max-length is %d but must be from 1 to %d", options.MaxLength, transformer.MaxTokens-1)
	}
	if options.Clean.MaxRatio == 0 {
		return options, errors.New("max-ratio is 0 but must be above 1: inf keeps every ratio")
	}
	memory, err := humanize.ParseBytes(d.memory)
	if err != nil || memory < corpus.MinMemory || memory > math.MaxInt64 {
		return options, fmt.Errorf("memory is %q but must be a size of at least %s, such as 500MB or 8GB", d.memory, humanize.Bytes(corpus.MinMemory))
	}
	options.Memory = int64(memory)
	if d.part != "" {
		part, parts, _ := strings.Cut(d.part, "/")
		var partErr, partsErr error
		options.Part, partErr = strconv.Atoi(part)
		options.Parts, partsErr = strconv.Atoi(parts)
		if partErr != nil || partsErr != nil || options.Part < 1 || options.Part > options.Parts {
			return options, fmt.Errorf("part is %q but must be I/N with I from 1 to N, such as 1/4", d.part)
		}
	}
	if d.vocabFrom != "" {
		vocabularies, err := readVocabularies(d.vocabFrom)
		if err != nil {
			return options, fmt.Errorf("--vocab-from: %w", err)
		}
		options.Vocabularies = &vocabularies
	}
	return options, nil
}

// prepare prepares files into dir, and reports on stderr what became of them.
func (d *dataFlags) prepare(ctx context.Context, files []string, seed uint64, dir string) (store.Manifest, error) {
	options, err := d.parsed()
	if err != nil {
		return store.Manifest{}, err
	}
	options.Files, options.Seed = files, seed
	// The program's own pages count against the budget too, and the collector's limit is a soft one.
	const outsideHeap = 40e6
	defer debug.SetMemoryLimit(debug.SetMemoryLimit((options.Memory - outsideHeap) / 10 * 9))

	status := newStatusLine(0)
	defer status.close()
	options.Progress = func(stage string, pairs int64) {
		status.show(0, fmt.Sprintf("%s: %d %s", stage, pairs, options.Unit()))
	}
	options.Notice = status.print
	manifest, err := corpus.Prepare(ctx, options, dir, d.vocabFrom)
	if err != nil {
		return manifest, err
	}
	for _, file := range slices.Concat(manifest.Files, manifest.DevFiles) {
		status.print(describeRows(file, options.Unit()))
	}
	languages := manifest.From + " to " + manifest.To
	if options.Monolingual {
		languages = manifest.To + " alone"
	}
	status.print(fmt.Sprintf("prepared %d training and %d development %s, %s, in %s", manifest.Pairs, manifest.DevPairs, options.Unit(), languages, dir))
	if options.DocumentColumn != "" {
		status.print(fmt.Sprintf("the training pairs form %d documents", cmp.Or(manifest.Documents, manifest.Pairs)))
	}
	return manifest, nil
}

func readVocabularies(path string) (vocab.Pair, error) {
	if store.IsData(path) {
		data, err := store.Open(path)
		if err != nil {
			return vocab.Pair{}, err
		}
		return data.Vocabularies, data.Close()
	}
	model, err := run.OpenModel(path)
	if err != nil {
		return vocab.Pair{}, err
	}
	defer model.Close()
	return model.Vocabularies, nil
}

func describeFile(file store.File) string { return describeRows(file, "pairs") }

func describeRows(file store.File, unit string) string {
	parts := []string{fmt.Sprintf("%s: %d %s", file.Name, file.Pairs, unit)}
	if file.HeldOut > 0 {
		parts = append(parts, fmt.Sprintf("%d held out", file.HeldOut))
	}
	for _, reason := range slices.Sorted(maps.Keys(file.Dropped)) {
		if reason == corpus.OtherPart {
			parts = append(parts, fmt.Sprintf("%d in other parts", file.Dropped[reason]))
		} else {
			parts = append(parts, fmt.Sprintf("%d dropped (%s)", file.Dropped[reason], reason))
		}
	}
	return strings.Join(parts, ", ")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
