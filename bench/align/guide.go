package align

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"chorus/bench/must"
	"chorus/internal/corpus/align"
	"chorus/internal/corpus/document"
)

// measureGuide aligns two PDFs and judges the pairs by an HTML edition, whose two languages have the same paragraphs.
func (b *bench) measureGuide(source, target, folder string, lexicon []string) {
	truth := b.loadEdition(folder)
	var out bytes.Buffer
	summary := must.Get(align.Run(b.Context, align.Options{
		Source: source, Target: target, From: from, To: to, Lexicon: lexicon, MinScore: align.DefaultMinScore,
		Notice: func(text string) { fmt.Println(text) }, Progress: func(int, int) {},
	}, &out))
	table := csv.NewReader(&out)
	table.Comma = '\t'
	rows := must.Get(table.ReadAll())
	verdicts := map[verdict]int{}
	for _, row := range rows[1:] {
		verdicts[truth.judge(row[0], row[1])]++
	}
	fmt.Println(summary)
	for _, v := range []verdict{right, misplaced, wrong, unknown} {
		fmt.Printf("%5d %5.1f%%  %s\n", verdicts[v], 100*float64(verdicts[v])/float64(len(rows)-1), v)
	}
	paragraphs, reached, letters := truth.recall()
	fmt.Printf("recall: of %d translated paragraphs, %.1f%% have a right pair, and right pairs hold %.1f%% of their English text\n", paragraphs, 100*reached, 100*letters)
	passed := 0
	for i := 2; i < len(rows); i++ {
		if truth.judge(rows[i-1][0], rows[i][1]) == right {
			passed++
		}
	}
	fmt.Printf("control: with each target moved up one row, %d pairs are judged right\n", passed)
}

type verdict string

const (
	right     verdict = "right"
	misplaced verdict = "the same paragraph, but another part of it"
	wrong     verdict = "different paragraphs"
	unknown   verdict = "a side is not in the HTML"
)

// edition is the letters of each language, end to end, with the places where corresponding paragraphs start.
type edition struct {
	letters    [2]string
	starts     [2][]int
	translated []bool
	covered    []bool // by a right pair, for each byte of the target's letters
}

// The PDF prints each link's address, and the HTML gives each cross-reference its section's title.
var (
	printedAddress = regexp.MustCompile(`\((?:https?|ftp|mailto):[^)]*\)`)
	sectionTitle   = regexp.MustCompile(`(\d,|\d[\s\x{a0}]*节)[\s\x{a0}]*“[^”]*”`)
)

// lettersOf leaves out what differs between the editions: those two, and digits, spaces and marks, since footnotes are
// numbered and lines are broken differently.
func lettersOf(text string) string {
	text = sectionTitle.ReplaceAllString(printedAddress.ReplaceAllString(text, ""), "$1")
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(text))
}

func (b *bench) loadEdition(folder string) *edition {
	targets := must.Get(filepath.Glob(filepath.Join(folder, "*.en.html")))
	if len(targets) == 0 {
		must.Failf("%s has no files named *.en.html", folder)
	}
	reader := document.NewReader()
	defer func() { _ = reader.Close() }()
	e := &edition{}
	for _, target := range targets {
		sources := must.Get(reader.Read(b.Context, strings.TrimSuffix(target, "en.html")+"zh-cn.html", from, "")).Paragraphs
		paragraphs := must.Get(reader.Read(b.Context, target, to, "")).Paragraphs
		if len(sources) != len(paragraphs) {
			fmt.Printf("%s has %d paragraphs and its translation %d: pairs from it count as not in the HTML\n", filepath.Base(target), len(paragraphs), len(sources))
			continue
		}
		for i := range sources {
			e.add(sources[i], paragraphs[i])
		}
	}
	return e
}

func (e *edition) add(source, target string) {
	for side, text := range [2]string{source, target} {
		e.starts[side] = append(e.starts[side], len(e.letters[side]))
		e.letters[side] += lettersOf(text)
	}
	e.translated = append(e.translated, strings.ContainsFunc(source, func(r rune) bool { return unicode.Is(unicode.Han, r) }))
	e.covered = append(e.covered, make([]bool, len(e.letters[1])-len(e.covered))...)
}

// bounds returns where a paragraph's letters start and end.
func (e *edition) bounds(side, paragraph int) (start, end int) {
	if paragraph+1 < len(e.starts[side]) {
		return e.starts[side][paragraph], e.starts[side][paragraph+1]
	}
	return e.starts[side][paragraph], len(e.letters[side])
}

// place is where a text stands: its first and last paragraph, and how far through each it starts and ends.
type place struct {
	start, end  int
	first, last int
	from, to    float64
}

func (e *edition) find(side int, text string) (places []place) {
	text = lettersOf(text)
	locate := func(at, edge int) (int, float64) {
		paragraph := sort.SearchInts(e.starts[side], at+1) - 1
		start, end := e.bounds(side, paragraph)
		return paragraph, float64(at+edge-start) / float64(end-start)
	}
	for at := 0; text != ""; at++ {
		found := strings.Index(e.letters[side][at:], text)
		if found < 0 {
			break
		}
		at += found
		p := place{start: at, end: at + len(text)}
		p.first, p.from = locate(p.start, 0)
		p.last, p.to = locate(p.end-1, 1)
		places = append(places, p)
	}
	return places
}

// judge finds a pair right if its sides lie in corresponding paragraphs, and in the same part of them: both or neither
// begin the paragraph, both or neither end it, and their shares of it overlap.
func (e *edition) judge(source, target string) verdict {
	sources, targets := e.find(0, source), e.find(1, target)
	if len(sources) == 0 || len(targets) == 0 {
		return unknown
	}
	v := wrong
	for _, s := range sources {
		for _, t := range targets {
			if s.first != t.first || s.last != t.last || v == right && !e.whole(t) {
				continue
			}
			if (s.from == 0) != (t.from == 0) || (s.to == 1) != (t.to == 1) || s.first == s.last && (s.to <= t.from || t.to <= s.from) {
				if v != right {
					v = misplaced
				}
				continue
			}
			v = right
			for i := t.start; i < t.end; i++ {
				e.covered[i] = true
			}
		}
	}
	return v
}

// whole reports whether a place is whole paragraphs, as a heading is where a list of contents repeats it.
func (e *edition) whole(p place) bool { return p.from == 0 && p.to == 1 }

// recall returns the number of translated paragraphs, the share that right pairs reach, and the share of their letters.
func (e *edition) recall() (paragraphs int, reached, letters float64) {
	var all int
	for paragraph, translated := range e.translated {
		start, end := e.bounds(1, paragraph)
		if !translated || start == end {
			continue
		}
		paragraphs, all = paragraphs+1, all+end-start
		if slices.Contains(e.covered[start:end], true) {
			reached++
		}
		for _, covered := range e.covered[start:end] {
			if covered {
				letters++
			}
		}
	}
	return paragraphs, reached / float64(paragraphs), letters / float64(all)
}
