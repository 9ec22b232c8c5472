package translator

import (
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A cutter returns the offsets at which a text may be cut, in order. The last is
// the text's length.
type cutter func(text string) []int

// split cuts a line that does not fit into its sentences, and a sentence that
// does not fit into pieces that do. Only white space between pieces is lost. A
// blank line is one empty piece, and a single character is a piece even if it
// does not fit.
func split(line string, fits func(string) bool) []string {
	line = strings.TrimSpace(line)
	if fits(line) {
		return []string{line}
	}
	s := splitter{fits: fits}
	start := 0
	for _, end := range sentenceEnds(line) {
		s.add(line[start:end], []cutter{clauseEnds, spaces, wordEdges, characterEdges})
		start = end
	}
	return s.pieces
}

// splitTagged is split for a line that begins with the tag of a target language,
// which every piece then needs. The tag may be empty.
func splitTagged(line, tag string, fits func(string) bool) []string {
	line = strings.TrimSpace(line)
	if tag == "" || tag == line || fits(line) {
		return split(line, fits)
	}
	pieces := split(line[len(tag):], func(text string) bool { return fits(tag + " " + text) })
	for i, piece := range pieces {
		pieces[i] = tag + " " + piece
	}
	return pieces
}

type splitter struct {
	fits   func(string) bool
	pieces []string
}

// add cuts text with the first cutter into pieces as long as fit, and leaves a
// stretch that this cannot cut to the other cutters.
func (s *splitter) add(text string, cutters []cutter) {
	text = strings.TrimSpace(text)
	if text == "" {
		return
	}
	if len(cutters) == 0 || s.fits(text) {
		s.pieces = append(s.pieces, text)
		return
	}
	for start, cuts := 0, cutters[0](text); len(cuts) > 0; {
		last := lastTrue(len(cuts), func(i int) bool { return s.fits(strings.TrimSpace(text[start:cuts[i]])) })
		s.add(text[start:cuts[last]], cutters[1:])
		start, cuts = cuts[last], cuts[last+1:]
	}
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

func sentenceEnds(text string) []int {
	isMark := func(r rune) bool { return r == '…' || unicode.Is(unicode.Sentence_Terminal, r) }
	return afterMarks(text, isMark, func(mark rune, before, after string) bool {
		next := firstRune(strings.TrimLeftFunc(after, unicode.IsSpace))
		if mark < utf8.RuneSelf || mark == '…' {
			return !unicode.IsLower(next) && (mark != '.' || !endsInAbbreviation(before))
		}
		return true
	})
}

func clauseEnds(text string) []int {
	isMark := func(r rune) bool { return r == '—' || unicode.Is(unicode.Terminal_Punctuation, r) && r != '.' }
	return afterMarks(text, isMark, func(rune, string, string) bool { return true })
}

// afterMarks cuts after each run of marks and the quotes and brackets that close
// it, if accept agrees. It never cuts within 3.14, 1,000 or a.org/?q.
func afterMarks(text string, isMark func(rune) bool, accept func(mark rune, before, after string) bool) []int {
	var cuts []int
	quoted := false // within straight quotes, which look the same at both ends
	for end := 0; end < len(text); {
		start := end
		mark, size := utf8.DecodeRuneInString(text[start:])
		end += size
		quoted = quoted != (mark == '"')
		if !isMark(mark) {
			continue
		}
		for end < len(text) {
			r, size := utf8.DecodeRuneInString(text[end:])
			if !isMark(r) {
				if size = closerLength(text[end:], quoted); size == 0 {
					break
				}
			}
			quoted = quoted != (r == '"')
			end += size
		}
		before, after := text[:start], text[end:]
		next := firstRune(after)
		inNumber := end == start+size && unicode.IsDigit(lastRune(before)) && unicode.IsDigit(next) && strings.ContainsRune("．：", mark)
		inWord := mark < utf8.RuneSelf && !unicode.IsSpace(next) && !unicode.In(next, unicode.Han, unicode.Hiragana, unicode.Katakana) &&
			!unicode.Is(unicode.Han, lastRune(before))
		if after != "" && !inNumber && !inWord && accept(mark, before, after) {
			cuts = append(cuts, end)
		}
	}
	return append(cuts, len(text))
}

// closerLength returns the bytes of the closing quote or bracket with which text
// begins, or 0.
func closerLength(text string, quoted bool) int {
	r, size := utf8.DecodeRuneInString(text)
	if unicode.IsSpace(r) && strings.HasPrefix(text[size:], "» ") { // French
		return size + len("»")
	}
	// German closes with “, but no language opens a quote and then leaves a space.
	lone := size == len(text) || unicode.IsSpace(firstRune(text[size:]))
	if unicode.In(r, unicode.Pe, unicode.Pf) || r == '"' && quoted || lone && unicode.Is(unicode.Quotation_Mark, r) {
		return size
	}
	return 0
}

var titles = []string{"Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Fig", "Nr", "vs"}

// endsInAbbreviation reports whether text ends in a title, an initial or the last
// letter of such as "e.g".
func endsInAbbreviation(text string) bool {
	word := text[len(strings.TrimRightFunc(text, func(r rune) bool { return unicode.In(r, unicode.Upper, unicode.Lower) })):]
	if utf8.RuneCountInString(word) == 1 {
		return unicode.IsUpper(firstRune(word)) || strings.HasSuffix(text, "."+word)
	}
	return slices.Contains(titles, word)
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

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

func lastRune(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r
}
