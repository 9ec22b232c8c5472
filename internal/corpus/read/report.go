package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// The reasons for which a row is dropped.
const (
	EmptyRow           = "empty row"
	Heading            = "title or header"
	Untranslated       = "untranslated"     // a message that is its own translation, or has none
	SystemDependent    = "system-dependent" // a catalogue's message that is completed only at run time
	Fuzzy              = "fuzzy"            // the translation of a similar text, which nobody has checked
	Draft              = "draft"            // a translation that nobody has confirmed
	RejectedByReviewer = "rejected"
	MachineOutput      = "unreviewed machine output"
	FurtherPlural      = "further plural form" // beside those for one and for many
	Obsolete           = "obsolete"            // a .po file's message that is commented out
	OtherLanguages     = "other languages"     // a unit that lacks one of the two
	FurtherReference   = "further reference"   // of a WMT set
	InDevSet           = "in the development set"

	EmptySide      = "empty side"
	NoTab          = "no tab"
	ExtraTab       = "extra tab"
	NoSeparator    = "no separator"
	ExtraSeparator = "extra separator"
	NotJSON        = "not JSON"
	NotUTF8        = "not UTF-8"
	TooLong        = "too long"
	OtherTimes     = "no subtitle at that time"
	OtherSheet     = "sheet without the two languages"
)

// neverPairs are the reasons of rows that nobody meant as pairs.
var neverPairs = []string{
	EmptyRow, Heading, Untranslated, SystemDependent, Fuzzy, Draft, RejectedByReviewer, MachineOutput,
	Obsolete, OtherLanguages, FurtherReference, FurtherPlural,
}

// remedies has the reasons that lose a pair that the user meant to be there.
var remedies = map[string]string{
	EmptySide:      "each row needs both a sentence and its translation",
	NoTab:          "put a tab between a sentence and its translation",
	ExtraTab:       "give every row the same number of columns",
	NotUTF8:        "save it as UTF-8, or give its encoding with --encoding (such as gb18030, big5, windows-1252 or utf-16le)",
	NoSeparator:    "use one separator between the columns of every row",
	ExtraSeparator: "put quotation marks around the cells that hold the separator",
	NotJSON:        "put one whole JSON object on each line",
	TooLong:        "split the text into sentences, or raise the maximum length",
	OtherTimes:     "take subtitles that were timed for the same release of the film",
	OtherSheet:     "give each sheet of pairs a header that names its languages",
}

// Report accounts for every row of a corpus.
type Report struct {
	Name    string
	Pairs   int64            // kept
	Dropped map[string]int64 // by reason
	// Stripped counts the pairs that lost their inline codes, because the two sides had different ones.
	Stripped int64
	// TargetTag is how the corpus itself names its target language, or is empty.
	TargetTag string
}

// Reject counts as dropped a pair that had been kept.
func (r *Report) Reject(reason string) { r.RejectN(reason, 1) }

// RejectN counts as dropped n pairs that had been kept.
func (r *Report) RejectN(reason string, n int64) {
	if n > 0 {
		r.Pairs -= n
		r.drop(reason, n)
	}
}

func (r *Report) drop(reason string, count int64) {
	if r.Dropped == nil {
		r.Dropped = map[string]int64{}
	}
	r.Dropped[reason] += count
}

func (r *Report) lost() (count int64) {
	for reason := range remedies {
		count += r.Dropped[reason]
	}
	return count
}

// DefaultMaxLoss is the share of its pairs that a corpus may lose.
const DefaultMaxLoss = 0.5

// Check returns an error that names the main reason if the corpus lost more than the share maxLoss of its pairs. more
// has the caller's own reasons that are losses, with their remedies. Rows that never were pairs do not count, and
// pairs dropped for any other reason, such as duplicates, count as sound.
func (r *Report) Check(maxLoss float64, more map[string]string) error {
	var lost int64
	var main string
	all := r.Pairs
	for _, reason := range slices.Sorted(maps.Keys(r.Dropped)) {
		n := r.Dropped[reason]
		if !slices.Contains(neverPairs, reason) {
			all += n
		}
		if cmp.Or(more[reason], remedies[reason]) != "" {
			if lost += n; n > r.Dropped[main] {
				main = reason
			}
		}
	}
	if float64(lost) <= maxLoss*float64(all) {
		return nil
	}
	return fmt.Errorf("%s loses %s of its %s rows, mainly for the reason %q: %s",
		r.Name, withCommas(lost), withCommas(all), main, cmp.Or(more[main], remedies[main]))
}

// collector cleans and counts what the reader of a format finds. After the first error it takes nothing more, and the
// files that are being read come to an end, so a reader need not check each step.
type collector struct {
	Report
	ctx      context.Context
	cancel   func() // of ctx
	err      error
	visit    func(Pair) error
	reject   func(Rejected) error
	line     int64 // of the row in hand
	nonASCII int64 // pairs that prove the text to be UTF-8
}

// fail stops the reading, unless err is nil.
func (c *collector) fail(err error) {
	if err != nil && !c.stopped() {
		c.err = err
		c.cancel()
	}
}

func (c *collector) stopped() bool { return c.ctx.Err() != nil }

// skip drops the row in hand.
func (c *collector) skip(reason, text string) {
	if c.drop(reason, 1); c.reject != nil && reason != EmptyRow && !c.stopped() {
		c.fail(c.reject(Rejected{Line: c.line, Reason: reason, Text: text}))
	}
}

func (c *collector) add(source, target string) { c.addToDocument(source, target, "") }

func (c *collector) addToDocument(source, target, document string) {
	switch source, target = trim(source), trim(target); {
	case source == "" && target == "":
		c.drop(EmptyRow, 1)
	case !isText(source) || !isText(target):
		c.skip(NotUTF8, source+"\t"+target)
	case source == "" || target == "":
		c.skip(EmptySide, source+"\t"+target)
	default:
		c.keep(Pair{Source: source, Target: target, Document: document, Line: c.line})
	}
}

// addAlone is add for a sentence with no translation.
func (c *collector) addAlone(text string) {
	switch text = trim(text); {
	case text == "":
		c.drop(EmptyRow, 1)
	case !isText(text):
		c.skip(NotUTF8, text)
	default:
		c.keep(Pair{Target: unbroken(text), Line: c.line})
	}
}

func (c *collector) keep(pair Pair) {
	c.Pairs++
	c.nonASCII += int64(count(!isASCII(pair.Source) || !isASCII(pair.Target)))
	if !c.stopped() {
		c.fail(c.visit(pair))
	}
}

var errNotUTF8 = errors.New("the text is not UTF-8: " + remedies[NotUTF8])

// trim also removes the byte-order marks that joining files leaves.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

// unbroken puts one space for each line break or tab, with the spaces around it.
func unbroken(text string) string {
	isBreak := func(r rune) bool { return r == '\n' || r == '\r' || r == '\t' }
	if !strings.ContainsAny(text, "\n\r\t") {
		return text
	}
	var parts []string
	for part := range strings.FieldsFuncSeq(text, isBreak) {
		if part = strings.Trim(part, " "); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, " ")
}

// isText allows a stray NUL, but not one in every other byte: that is UTF-16 without its mark, and valid as UTF-8.
func isText(text string) bool {
	nuls := strings.Count(text, "\x00")
	return utf8.ValidString(text) && (nuls < 3 || 2*nuls < len(text)-1)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func withCommas(n int64) string { return humanize.Comma(n) }
