package align

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/htmlindex"

	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/document"
	"chorus/internal/corpus/language"
	"chorus/internal/corpus/read"
)

// DefaultMinScore is the score under which an aligned pair is dropped.
const DefaultMinScore = 0.3

// defaultBatchBytes is the text after which a batch takes no more documents.
const defaultBatchBytes = 8 << 20

// Options say what to align and what to write.
type Options struct {
	Source, Target string // two files or two folders
	From, To       string
	Lexicon        []string // files of pairs to learn from
	Sentences      bool     // the files have a sentence on each line
	Links          bool     // write every link by number, and no pairs
	MinScore       float64
	Encoding       string // of documents that are not Unicode and declare none

	// Notice is told of each file that is skipped or gives nothing, and Progress of the documents that are done.
	Notice   func(text string)
	Progress func(done, documents int)

	batchBytes int
}

// Summary accounts for every link.
type Summary struct {
	Documents, Skipped int // documents that were aligned, and files or documents that were not
	Pairs              int64
	Dropped            map[string]int64 // by reason
}

func (s Summary) String() string {
	parts := []string{fmt.Sprintf("%d pairs from %d documents", s.Pairs, s.Documents)}
	if s.Documents == 1 {
		parts[0] = strings.TrimSuffix(parts[0], "s")
	}
	if s.Skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", s.Skipped))
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Dropped)) {
		parts = append(parts, fmt.Sprintf("%d dropped (%s)", s.Dropped[reason], reason))
	}
	return strings.Join(parts, ", ")
}

// Run aligns documents and writes their pairs as a table. It holds one batch of documents in memory at a time.
// It fails if there are no pairs at all, and has then written no table.
func Run(ctx context.Context, o Options, out io.Writer) (Summary, error) {
	summary := Summary{Dropped: map[string]int64{}}
	if err := o.check(); err != nil {
		return summary, err
	}
	skip := func(problem string) {
		summary.Skipped++
		o.Notice("skipped " + problem)
	}
	pending, folders, err := pairFiles(o, skip)
	if err != nil {
		return summary, err
	}
	var aligner Aligner
	if err := o.teach(ctx, &aligner); err != nil {
		return summary, fmt.Errorf("--lexicon: %w", err)
	}
	reader := document.NewReader()
	defer func() { _ = reader.Close() }()
	w := writer{o, bufio.NewWriter(out), clean.NewFilter(o.From, o.To, clean.Options{}), &summary, folders}

	var batch []*loaded
	bytes, done := 0, 0
	// Documents are read a few at a time, but batches end at the same documents however many that is.
	for group := range slices.Chunk(pending, runtime.GOMAXPROCS(0)) {
		documents, failures := loadAll(ctx, reader, group, o)
		for i, d := range documents {
			switch done++; {
			case ctx.Err() != nil:
				return summary, ctx.Err()
			case failures[i] != nil && !folders:
				return summary, fmt.Errorf("no pairs: %w", failures[i])
			case failures[i] != nil:
				skip(failures[i].Error())
			default:
				d.nameUnread(o.Notice)
				batch, bytes = append(batch, d), bytes+d.bytes
			}
			if len(batch) > 0 && (bytes >= o.batchBytes || done == len(pending)) {
				if err := w.alignBatch(ctx, &aligner, batch); err != nil {
					return summary, err
				}
				batch, bytes = nil, 0
			}
			o.Progress(done, len(pending))
		}
	}
	return summary, summary.check()
}

func (o *Options) check() error {
	for _, tag := range []string{o.From, o.To} {
		if !language.Known(tag) {
			return fmt.Errorf("%q is no language tag: give --from and --to as zh, en or pt-BR", tag)
		}
	}
	if strings.EqualFold(o.From, o.To) {
		return fmt.Errorf("--from and --to are both %s: give the two documents' languages", o.From)
	}
	if !(0 <= o.MinScore && o.MinScore <= 1) {
		return fmt.Errorf("--min-score is %g but must be from 0 to 1", o.MinScore)
	}
	if _, err := htmlindex.Get(o.Encoding); o.Encoding != "" && err != nil {
		return fmt.Errorf("--encoding %q is not known: give a name such as gb18030, big5 or windows-1252", o.Encoding)
	}
	o.batchBytes = cmp.Or(o.batchBytes, defaultBatchBytes)
	return nil
}

func (o *Options) teach(ctx context.Context, aligner *Aligner) error {
	if len(o.Lexicon) == 0 {
		return nil
	}
	corpora, err := read.FindContext(ctx, read.Input{Files: o.Lexicon, From: o.From, To: o.To, Notice: o.Notice})
	if err != nil {
		return err
	}
	for _, corpus := range corpora {
		report, err := corpus.Each(ctx, func(p read.Pair) error { aligner.Teach(p.Source, p.Target); return nil }, nil)
		if err == nil {
			err = report.Check(read.DefaultMaxLoss, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func loadAll(ctx context.Context, reader *document.Reader, files []filePair, o Options) ([]*loaded, []error) {
	documents, failures := make([]*loaded, len(files)), make([]error, len(files))
	var group sync.WaitGroup
	for i := range files {
		group.Go(func() { documents[i], failures[i] = load(ctx, reader, files[i], o) })
	}
	group.Wait()
	return documents, failures
}

func (w *writer) alignBatch(ctx context.Context, aligner *Aligner, batch []*loaded) error {
	texts := make([][2]Text, len(batch))
	for i, d := range batch {
		texts[i] = d.texts
	}
	links, err := aligner.Align(ctx, texts)
	if err != nil {
		return err
	}
	for i, d := range batch {
		if err := w.write(d, links[i]); err != nil {
			return err
		}
		w.summary.Documents++
	}
	return nil
}

var remedies = map[string]string{
	clean.BrokenEncoding: "check --encoding",
	clean.Identical:      "check that the document is translated",
	clean.Swapped:        "exchange the documents, or --from and --to",
	clean.OtherLanguage:  "check that the document is translated, and --from and --to",
	LowScore:             "check that the documents translate each other, add --lexicon, or lower --min-score",
	Unrelated:            "check that the documents translate each other, add --lexicon, or give --min-score 0",
}

// check says why there are no pairs.
func (s Summary) check() error {
	switch {
	case s.Pairs > 0:
		return nil
	case s.Documents == 0:
		return errors.New("no pairs: every document was skipped")
	}
	main := slices.MaxFunc(slices.Sorted(maps.Keys(remedies)), func(a, b string) int { return int(s.Dropped[a] - s.Dropped[b]) })
	if s.Dropped[main] == 0 {
		return errors.New("no pairs: no sentence matches one of the other side, so check that the documents translate each other")
	}
	return fmt.Errorf("no pairs, mainly for the reason %q: %s", main, remedies[main])
}
