package corpus

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"

	"chorus/internal/corpus/read"
)

// inputs are the corpora that the options name.
type inputs struct{ train, dev, exclude []read.Corpus }

// find returns the corpora of an input, to which it adds the options that all inputs share.
func (o Options) find(ctx context.Context, in read.Input) ([]read.Corpus, error) {
	in.From, in.To, in.Monolingual = o.From, o.To, o.Monolingual
	in.DocumentColumn, in.Columns, in.Encoding = o.DocumentColumn, o.Columns, o.Encoding
	return read.FindContext(ctx, in)
}

func (o Options) findInputs(ctx context.Context) (in inputs, err error) {
	if paths := o.Paths(); slices.Contains(paths[slices.Index(paths, "-")+1:], "-") {
		return in, errors.New("stdin (-) is named twice, but can be read only once: save it to a file")
	}
	in.train, err = o.find(ctx, read.Input{Files: o.Files, Source: o.Source, Target: o.Target, Notice: o.Notice})
	if err == nil && len(o.Dev) > 0 {
		in.dev, err = o.find(ctx, read.Input{Files: o.Dev, Notice: o.Notice})
	}
	if err == nil && len(o.Exclude) > 0 {
		in.exclude, err = o.find(ctx, read.Input{Files: o.Exclude, Whole: true, Notice: o.Notice})
	}
	return in, cmp.Or(err, read.CheckHeldOut(in.train, slices.Concat(in.dev, in.exclude)))
}

// Paths returns every file and folder that the options name for reading.
func (o Options) Paths() []string {
	all := slices.Concat(o.Files, o.Dev, o.Exclude, []string{o.Source, o.Target, o.WordDictionary})
	return slices.DeleteFunc(all, func(path string) bool { return path == "" })
}

// stamp changes with the options and with the names, sizes and times of the files. It is empty if one is a pipe.
func (o Options) stamp(in inputs) string {
	sum := sha256.New()
	note := func(values ...any) { _, _ = fmt.Fprintf(sum, "%#v\n", values) } // hashes never fail
	for _, corpus := range slices.Concat(in.train, in.dev, in.exclude) {
		stamp, ok := corpus.Stamp()
		if !ok {
			return ""
		}
		note(stamp)
	}
	if o.WordDictionary != "" {
		info, err := os.Stat(o.WordDictionary)
		if err != nil || !info.Mode().IsRegular() {
			return ""
		}
		note(info.Size(), info.ModTime().UnixNano())
	}
	if v := o.Vocabularies; v != nil {
		note(sha256.Sum256(v.Source.Bytes()), sha256.Sum256(v.Target.Bytes()))
	}
	note(*o.MaxLoss)
	o.Vocabularies, o.MaxLoss, o.Means = nil, nil, Means{}
	note(o)
	return fmt.Sprintf("%x", sum.Sum(nil))
}
