package translator

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A cutter returns the offsets at which a text may be cut, in order. The last is
// the text's length.
type cutter func(text string) []int

// split cuts a sentence that does not fit into pieces that do. Only white space between
// pieces is lost. A single character is a piece even if it does not fit.
func split(sentence string, fits func(string) bool) []string {
	return splitWith(sentence, fits, clauseEnds, spaces, wordEdges, characterEdges)
}

// splitWith cuts text with the first cutter into pieces as long as fit, and passes any
// piece that is still too long to the other cutters.
func splitWith(text string, fits func(string) bool, cutters ...cutter) (pieces []string) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil
	}
	if len(cutters) == 0 || fits(text) {
		return []string{text}
	}
	for start, cuts := 0, cutters[0](text); len(cuts) > 0; {
		last := lastTrue(len(cuts), func(i int) bool { return fits(strings.TrimSpace(text[start:cuts[i]])) })
		pieces = append(pieces, splitWith(text[start:cuts[last]], fits, cutters[1:]...)...)
		start, cuts = cuts[last], cuts[last+1:]
	}
	return pieces
}

// lastTrue returns an i below n where holds is true and then turns false, or 0.
// It looks no further than 2i, so that a piece costs the same in any line.
func lastTrue(n int, holds func(i int) bool) int {
	known, beyond := 0, 1
	for beyond < n && holds(beyond) {
		known, beyond = beyond, 2*beyond
	}
	return known + sort.Search(min(beyond, n)-known-1, func(i int) bool { return !holds(known + 1 + i) })
}

// clauseEnds cuts after each run of marks and the quotes and brackets that close it.
// It never cuts within 1,000, １４：０５ or a.org/?q.
func clauseEnds(text string) []int {
	var mark, beforeMark rune // of the run that is open
	return between(text, func(before, after rune) bool {
		switch {
		case after == '—' || unicode.Is(unicode.Terminal_Punctuation, after) && after != '.':
			if mark == 0 {
				mark, beforeMark = after, before
			}
			return false
		case mark == 0 || unicode.In(after, unicode.Pe, unicode.Pf):
			return false
		}
		inNumber := unicode.IsDigit(beforeMark) && unicode.IsDigit(after)
		inWord := mark < utf8.RuneSelf && !unicode.IsSpace(after) && max(beforeMark, after) < utf8.RuneSelf
		mark = 0
		return !inNumber && !inWord
	})
}

func spaces(text string) []int {
	return between(text, func(before, after rune) bool { return unicode.IsSpace(after) && !unicode.IsSpace(before) })
}

// wordEdges keeps whole the numbers and Latin words in a text without spaces, and
// keeps accents with their letters.
func wordEdges(text string) []int {
	return between(text, func(before, after rune) bool { return max(before, after) >= utf8.RuneSelf && !unicode.IsMark(after) })
}

func characterEdges(text string) []int {
	return between(text, func(_, _ rune) bool { return true })
}

func between(text string, cut func(before, after rune) bool) []int {
	var cuts []int
	var before rune
	for offset, after := range text {
		if offset > 0 && cut(before, after) {
			cuts = append(cuts, offset)
		}
		before = after
	}
	return append(cuts, len(text))
}
