package align

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"chorus/internal/corpus/clean"
)

// The reasons for dropping a link, beside those of package clean.
const (
	OnlyInSource = "only in the source"
	OnlyInTarget = "only in the target"
	LowScore     = "low score"
	Unrelated    = "unrelated passage"
)

var outputStart = regexp.MustCompile(`^(?:[\w@-]+\t[\w@-]+\tscore\tdocument|(?:# .*\n)?\[[\d, ]*\]:\[[\d, ]*\])\n`)

// IsOutput reports whether text starts as Run's pairs or links do.
func IsOutput(text io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(text, 8<<10))
	return outputStart.Match(start)
}

// writer judges links, and writes the pairs that pass or else all the links.
type writer struct {
	Options
	out     *bufio.Writer
	filter  *clean.Filter
	summary *Summary
	folders bool
}

func (w *writer) write(d *loaded, links []Link) error {
	// A cell with a quotation mark is quoted as a spreadsheet would, which leaves a reader no doubt.
	table := csv.NewWriter(w.out)
	table.Comma = '\t'
	before, paired, unsupported := w.summary.Pairs, 0, 0
	for _, link := range links {
		source, target := join(d.texts[0].Sentences, link.Source), join(d.texts[1].Sentences, link.Target)
		if source != "" && target != "" {
			if paired++; !link.Supported {
				unsupported++
			}
		}
		reason := w.reason(source, target, link)
		if reason != "" {
			w.summary.Dropped[reason]++
			continue
		}
		if w.summary.Pairs++; w.Links {
			continue
		}
		// The writer keeps its first error for Flush.
		if w.summary.Pairs == 1 {
			_ = table.Write([]string{w.From, w.To, "score", "document"})
		}
		_ = table.Write([]string{source, target, strconv.FormatFloat(link.Score, 'f', 3, 64), oneCell(d.name)})
	}
	if w.summary.Pairs == before && w.folders {
		w.Notice(fmt.Sprintf("%s and %s gave no pairs", d.paths[0], d.paths[1]))
	}
	w.doubt(d, links, paired, unsupported)
	if w.Links {
		w.writeLinks(d, links)
	}
	return w.out.Flush()
}

// doubt names a document of which much is not shown to be a translation.
func (w *writer) doubt(d *loaded, links []Link, paired, unsupported int) {
	var cause string
	switch {
	case 10*unsupported > paired:
		cause = fmt.Sprintf("%d of their %d pairs have no evidence", unsupported, paired)
	case seemUnrelated(links):
		cause = "much of each has no counterpart"
	default:
		return
	}
	if len(w.Lexicon) == 0 {
		cause += "; if they do, --lexicon would help"
	}
	w.Notice(fmt.Sprintf("%s and %s may not translate each other: %s", d.paths[0], d.paths[1], cause))
}

// seemUnrelated tells unrelated texts, which leave gaps on both sides, from an abridged translation, which does on one.
func seemUnrelated(links []Link) bool {
	const fewLinks = 30
	var sources, targets int
	for _, link := range links {
		if link.Target.Start == link.Target.End {
			sources++
		} else if link.Source.Start == link.Source.End {
			targets++
		}
	}
	return len(links) > fewLinks && 6*min(sources, targets) > len(links)
}

func (w *writer) reason(source, target string, link Link) string {
	switch {
	case target == "":
		return OnlyInSource
	case source == "":
		return OnlyInTarget
	}
	if reason := w.filter.Reason(source, target); reason != "" {
		return reason
	}
	if !link.Supported && w.MinScore > 0 {
		return Unrelated
	}
	if link.Score < w.MinScore {
		return LowScore
	}
	return ""
}

// closers may follow the stop of a sentence.
const closers = "”’」』）》】)]"

// join puts a space between two sentences, except after a Chinese stop.
func join(sentences []string, span Span) string {
	var joined strings.Builder
	for _, s := range sentences[span.Start:span.End] {
		joined.WriteString(s)
		if last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(s, closers+`"`)); !strings.ContainsRune("。！？｡；：，", last) {
			joined.WriteByte(' ')
		}
	}
	return oneCell(joined.String())
}

// oneCell turns tabs, line ends and other control characters into spaces.
func oneCell(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}

// writeLinks numbers sentences, or with --sentences lines. A blank line is a link of its own.
func (w *writer) writeLinks(d *loaded, links []Link) {
	if w.folders {
		_, _ = fmt.Fprintf(w.out, "# %s\n", oneCell(d.name))
	}
	var next [2]int // the first sentence whose blank lines above are not yet written
	blanksBefore := func(side, sentence int) {
		for ; d.lines[side] != nil && next[side] <= sentence; next[side]++ {
			first := 0
			if next[side] > 0 {
				first = d.lines[side][next[side]-1] + 1
			}
			for line := first; line < d.lines[side][next[side]]; line++ {
				_, _ = fmt.Fprintf(w.out, [2]string{"[%d]:[]\n", "[]:[%d]\n"}[side], line)
			}
		}
	}
	for _, link := range links {
		var numbers [2][]string
		for side, span := range [2]Span{link.Source, link.Target} {
			blanksBefore(side, span.Start)
			for n := span.Start; n < span.End; n++ {
				number := n
				if d.lines[side] != nil {
					number = d.lines[side][n]
				}
				numbers[side] = append(numbers[side], strconv.Itoa(number))
			}
		}
		_, _ = fmt.Fprintf(w.out, "[%s]:[%s]\n", strings.Join(numbers[0], ", "), strings.Join(numbers[1], ", "))
	}
	for side := range 2 {
		blanksBefore(side, len(d.texts[side].Sentences))
	}
}
