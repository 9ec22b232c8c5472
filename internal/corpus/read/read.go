// Package read gets lines and sentence pairs out of files as people save them: tables, workbooks, JSON lines, Parquet,
// TMX, XLIFF, gettext catalogues, WMT sets, subtitles and two line-aligned files, each plain, compressed or in an archive.
// It reads a file once, so a pipe will do.
package read

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
)

// Pair is a sentence and its translation. Both are UTF-8, not empty, with no LF and no white space at either end.
// In monolingual text the Source is empty.
type Pair struct {
	Source, Target string
	// Document is the id in the input's DocumentColumn or in a WMT set, or empty. It has no LF either.
	Document string
	// Line is the line of its file on which the pair begins, or its number in a .mo file, a JSON array, a sheet or Parquet, from 1.
	Line int64
}

// Rejected is a row that gave no pair. Its Text is as it was read, so it may hold any bytes.
type Rejected struct {
	Line         int64
	Reason, Text string
}

// Corpus is one file of pairs, or two line-aligned files. Find makes them.
type Corpus struct {
	source, target location // target has no path unless there are two files
	from, to       string
	documents      givenColumn
	columns        []givenColumn     // two, or nil
	encoding       encoding.Encoding // nil unless it was given
	monolingual    bool
	targetTag      string // in the name of the target's file
	heldOut        string // the inner folder or file whose name marks it as a test or development set, if any
	inFolder       bool   // one of several that were found rather than named, so it may be empty
}

func (c Corpus) twoSided() bool { return c.target.path != "" }

// Name returns the corpus's path, or its two paths, fit for a terminal.
func (c Corpus) Name() string {
	if !c.twoSided() {
		return c.source.name()
	}
	return c.source.name() + " + " + c.target.name()
}

// Stamp returns the names, sizes and times of the corpus's files, or false if one is a pipe or stdin.
func (c Corpus) Stamp() (string, bool) {
	var stamp strings.Builder
	for _, l := range []location{c.source, c.target}[:1+count(c.twoSided())] {
		path := l.path
		if l.entry != nil {
			path = l.entry.archive
		}
		info, err := os.Stat(path)
		if err != nil || path == stdin || !info.Mode().IsRegular() {
			return "", false
		}
		fmt.Fprintf(&stamp, "%q %d %d;", l.path, info.Size(), info.ModTime().UnixNano())
	}
	return stamp.String(), true
}

// Each calls visit for every pair in order, and reject, which may be nil, for every other row that is not empty. It
// stops at their first error. It leaves the judging of losses to Report.Check. Some faults show only at the end of a
// file, so after an error the pairs that were visited must not be used.
func (c Corpus) Each(ctx context.Context, visit func(Pair) error, reject func(Rejected) error) (Report, error) {
	const fewBadRows = 3
	out := &collector{visit: visit, reject: reject, Report: Report{Name: c.Name(), TargetTag: c.targetTag}}
	out.ctx, out.cancel = context.WithCancel(ctx)
	defer out.cancel()
	out.fail(c.read(out))
	err := cmp.Or(ctx.Err(), out.err)
	switch {
	case err != nil:
	case out.Pairs == 0 && !c.inFolder && out.lost() == 0:
		err = fmt.Errorf("%s holds no %s%s", c.Name(), unit(c.monolingual), describeDrops(out.Dropped))
	case out.Dropped[NotUTF8] > max(fewBadRows, out.nonASCII): // German in Latin-1 would keep every row with no umlaut
		err = fmt.Errorf("%s: %w", c.Name(), errNotUTF8)
	}
	return out.Report, err
}

func unit(monolingual bool) string {
	if monolingual {
		return "sentences"
	}
	return "sentence pairs"
}

func describeDrops(dropped map[string]int64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(dropped)) {
		parts = append(parts, reason+": "+withCommas(dropped[reason]))
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// Pairs loads all the pairs of an input, such as a test set, with a report on each corpus.
func Pairs(ctx context.Context, input Input) ([]Pair, []Report, error) {
	corpora, err := FindContext(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	var pairs []Pair
	var reports []Report
	for _, corpus := range corpora {
		report, err := corpus.Each(ctx, func(p Pair) error { pairs = append(pairs, p); return nil }, nil)
		if err == nil {
			err = report.Check(DefaultMaxLoss, nil)
		}
		if err != nil {
			return nil, nil, err
		}
		reports = append(reports, report)
	}
	if len(pairs) == 0 {
		return nil, nil, fmt.Errorf("%s holds no sentence pairs", printable(input.Files[0]))
	}
	return pairs, reports, nil
}

// readers take the pairs of a corpus that is one file.
var readers = map[format]func(Corpus, *file, *collector) error{
	tableFormat:    Corpus.readTable,
	jsonFormat:     Corpus.readJSON,
	xmlFormat:      Corpus.readXML,
	poFormat:       Corpus.readPO,
	moFormat:       Corpus.readCatalogue,
	workbookFormat: Corpus.readWorkbook,
	parquetFormat:  Corpus.readParquet,
	sgmFormat:      func(Corpus, *file, *collector) error { return errLoneSGM },
	subtitleFormat: func(Corpus, *file, *collector) error { return errLoneSubtitles },
}

func (c Corpus) read(out *collector) error {
	first, format, err := c.open(out.ctx, c.source)
	if err != nil {
		return err
	}
	defer first.close()
	if c.monolingual {
		return first.failed(c.readMonolingual(first, format, out))
	}
	if !c.twoSided() {
		return first.failed(readers[format](c, first, out))
	}
	second, secondFormat, err := c.open(out.ctx, c.target)
	if err != nil {
		return err
	}
	defer second.close()
	switch {
	case format == sgmFormat && secondFormat == sgmFormat:
		return c.readSGM(first, second, out)
	case format == subtitleFormat && secondFormat == subtitleFormat:
		return c.readSubtitles(first, second, out)
	case format.isOneSide() || secondFormat.isOneSide():
		return fmt.Errorf("%s: only one of the two is a .sgm file or subtitles: give both sides in one format", c.Name())
	case max(format, secondFormat) >= workbookFormat:
		return fmt.Errorf("%s: a workbook or a Parquet file holds both sides: give it as a file of its own", c.Name())
	}
	return c.readAligned(first, second, out)
}

// open returns a file as UTF-8, unless it is not text, and its format.
func (c Corpus) open(ctx context.Context, l location) (*file, format, error) {
	f, err := open(ctx, l)
	if err != nil {
		return nil, unknownFormat, err
	}
	switch format, err := binaryFormat(l.path, f.head()); {
	case err != nil:
		f.close()
		return nil, format, f.failed(err)
	case format != unknownFormat:
		return f, format, nil
	}
	f.decode(c.encoding)
	return f, formatOfText(l.path, f.head()), nil
}
