package document

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/bidi"

	"chorus/internal/corpus/chars"
)

func classOf(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}

func rightToLeft(r rune) bool {
	return r >= 0x590 && unicode.IsLetter(r) && (classOf(r) == bidi.R || classOf(r) == bidi.AL)
}

func leftToRight(r rune) bool { return unicode.IsLetter(r) && !rightToLeft(r) }

// readsFromRight asks for only a third of the letters, since such text often has names and code in Latin ones.
func readsFromRight(text []rune) bool { return 2*count(text, rightToLeft) > count(text, leftToRight) }

// readingOrder takes the glyphs of a line from the left, and undoes the bidirectional algorithm (UAX 9).
func readingOrder(line []glyph, pageFromRight bool) []glyph {
	var seen []rune
	for _, g := range line {
		seen = append(seen, chars.First(g.text))
	}
	mixed := slices.ContainsFunc(seen, rightToLeft)
	// The last line of a paragraph may hold only a name or a number, with the stop on its left.
	stopped := len(seen) > 1 && strings.ContainsRune(".,:!?،؟", seen[0]) && !unicode.IsPunct(seen[len(seen)-1]) && !strings.ContainsRune("./", seen[1])
	if !mixed && (!pageFromRight || !stopped) {
		return line
	}
	faceBrackets(line, seen)
	if pageFromRight || 2*count(seen, rightToLeft) > count(seen, unicode.IsLetter)+count(seen, leftToRight) {
		return fromRight(line, seen)
	}
	// Each quotation runs from a right-to-left letter to the last one before the next letter of the other kind.
	for start := 0; start < len(line); start++ {
		if !rightToLeft(seen[start]) {
			continue
		}
		end := start
		for i := start; i < len(line) && !leftToRight(seen[i]); i++ {
			if rightToLeft(seen[i]) {
				end = i + 1
			}
		}
		copy(line[start:], fromRight(line[start:end], seen[start:end]))
		start = end - 1
	}
	return line
}

func count[T any](items []T, is func(T) bool) (n int) {
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}

// fromRight reverses the line, but for its runs of left-to-right text. The algorithm finds those in the order in which
// they are seen as it does in that in which they are read.
func fromRight(line []glyph, seen []rune) (read []glyph) {
	// The first letter sets the direction, and the way in which signs cling to numbers.
	lead := 'א'
	if slices.ContainsFunc(seen, func(r rune) bool { return classOf(r) == bidi.AL }) {
		lead = 'ا'
	}
	var paragraph bidi.Paragraph
	_, err := paragraph.SetString(string(lead) + string(standIns(seen)))
	runs, orderErr := paragraph.Order()
	if err != nil || orderErr != nil {
		return line
	}
	for n := runs.NumRuns() - 1; n >= 0; n-- {
		run := runs.Run(n)
		first, last := run.Pos()
		glyphs := slices.Clone(line[max(first-1, 0):last])
		if run.Direction() == bidi.RightToLeft {
			slices.Reverse(glyphs)
			for i, g := range glyphs {
				if kind, side := bracketOf(chars.First(g.text)); kind >= 0 {
					glyphs[i].text = string(brackets[kind][1-side])
				}
			}
		}
		read = append(read, glyphs...)
	}
	return read
}

// standIns makes up for two things in package bidi. It stops at a control character that ends a paragraph. And it
// pairs no brackets, so the one that closes "Name (Other)" is given as a letter.
func standIns(seen []rune) []rune {
	text := slices.Clone(seen)
	afterLatin, openedInLatin := false, false
	for i, r := range seen {
		switch kind, side := bracketOf(r); {
		case unicode.IsControl(r):
			text[i] = '*'
		case rightToLeft(r):
			afterLatin, openedInLatin = false, false
		case leftToRight(r):
			afterLatin = true
		case kind >= 0 && side == 0:
			openedInLatin = afterLatin
		case kind >= 0 && openedInLatin:
			text[i], openedInLatin = 'a', false
		}
	}
	return text
}

// brackets has each kind's left and right one, as they are seen.
var brackets = [][2]rune{{'(', ')'}, {'[', ']'}, {'{', '}'}, {'«', '»'}, {'‹', '›'}}

func bracketOf(r rune) (kind, side int) {
	for kind, pair := range brackets {
		if side := slices.Index(pair[:], r); side >= 0 {
			return kind, side
		}
	}
	return -1, 0
}

// faceBrackets turns each bracket towards the text that it touches. A file may name a mirrored bracket by its look or
// by its meaning, and PDFium mirrors some again.
func faceBrackets(line []glyph, seen []rune) {
	// grip is how firmly a neighbour holds a bracket.
	grip := func(i int) int {
		switch {
		case i < 0 || i == len(seen) || seen[i] == ' ':
			return 0
		case unicode.IsPunct(seen[i]):
			return 1
		}
		return 2
	}
	var open []int
	for i, r := range seen {
		kind, _ := bracketOf(r)
		if kind < 0 {
			continue
		}
		closes := len(open) > 0 && seen[open[len(open)-1]] == brackets[kind][0]
		side := 0
		if grip(i-1) > grip(i+1) || grip(i-1) == grip(i+1) && closes {
			side = 1
		}
		seen[i] = brackets[kind][side]
		line[i].text = string(seen[i])
		if side == 0 {
			open = append(open, i)
		} else if closes {
			open = open[:len(open)-1]
		}
	}
}
