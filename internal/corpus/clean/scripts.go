package clean

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"chorus/internal/corpus/language"
)

var (
	latin    = language.Script{unicode.Latin}.Set()
	cyrillic = language.Script{unicode.Cyrillic}.Set()
	han      = language.Script{unicode.Han}.Set()
	hiragana = language.Script{unicode.Hiragana}.Set()
	kana     = language.Script{unicode.Hiragana, unicode.Katakana}.Set()
	hangul   = language.Script{unicode.Hangul}.Set()
	ethiopic = language.Script{unicode.Ethiopic}.Set()
)

const (
	// minProseWords words in lower case are a sentence, and no longer a name or a formula.
	minProseWords = 3
	// minForeignLetters of another script can outweigh a side's own.
	minForeignLetters = 4
	// maxKanjiOnly is the most Han characters that Japanese has with no kana.
	maxKanjiOnly = 11
)

// column is what one side of a pair should be written in.
type column struct {
	script      language.ScriptSet // empty if it is not known
	otherScript language.ScriptSet // that of the other side
	guesser     *guesser           // nil where no other language is known to share the script
	alsoLatin   bool
}

// twoAlphabets are usually written in Cyrillic, but often in Latin letters too.
var twoAlphabets = []string{"sr", "crh", "tt", "kk"}

var columns sync.Map // by [2]string{tag, otherTag}

func columnOf(tag, otherTag string) *column {
	key := [2]string{tag, otherTag}
	c, ok := columns.Load(key)
	if !ok {
		alsoLatin := slices.Contains(twoAlphabets, language.Base(tag)) && !strings.Contains(strings.ToLower(tag), "cyr")
		c, _ = columns.LoadOrStore(key, &column{language.ScriptOf(tag).Set(), language.ScriptOf(otherTag).Set(), newGuesser(tag), alsoLatin})
	}
	return c.(*column)
}

// WrongLanguage reports whether text is clearly not in the language of tag, where otherTag is the language that it is
// paired with. Names, numbers and text too short to tell are never wrong.
func WrongLanguage(text, tag, otherTag string) bool {
	s := newSide(text)
	return columnOf(tag, otherTag).refuses(&s, 0)
}

// refuses reports whether a text is in another language. It may quote the scripts that its translation has too.
func (c *column) refuses(s *side, translation language.ScriptSet) bool {
	if c.script == 0 {
		return false
	}
	foreignScripts := ^(c.script | latin | translation&^c.otherScript)
	if c.script == hangul && s.In(hangul) > 0 {
		foreignScripts &^= han
	}
	own, foreign := s.In(c.script), s.In(foreignScripts)
	switch {
	case own == 0:
		return foreign > 1 || s.In(foreignScripts&han) > 0 || isProse(s.text) && (!c.alsoLatin || isEnglish(s.text))
	case c.script == han && s.In(foreignScripts&hiragana) > 0 && 4*s.In(kana) >= own:
		return true // Japanese
	case c.script == han|kana && s.In(kana) == 0 && own > maxKanjiOnly:
		return true // Chinese
	case c.script == latin:
		// Every language borrows Latin letters, so a few of another script count for much.
		if foreign >= minForeignLetters && 3*(foreign+2*s.In(foreignScripts&han)) > own {
			return true
		}
	case foreign >= minForeignLetters && foreign > own:
		return true
	}
	return c.guesser != nil && c.guesser.refuses(s.text)
}

// isProse reports whether text is mostly ordinary words in lower case, and enough of them.
func isProse(text string) bool {
	count, size := 0, 0
	for word := range plainWords(text) {
		if first, _ := utf8.DecodeRuneInString(word); !unicode.IsUpper(first) {
			count++
		}
		size += len(word) + 1
	}
	return count >= minProseWords && 3*size > 2*len(text)
}

// plainWords yields the words of text that are no code, markup or abbreviation: letters, with no capital but the first.
func plainWords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.SplitSeq(text, " ") {
			word = strings.TrimRightFunc(word, endsClause)
			if isPlain(word) && !yield(word) {
				return
			}
		}
	}
}

func endsClause(r rune) bool {
	return r == ',' || r == '.' || r == '?' || r == '!' || r == ';' || r == ':'
}

func isPlain(word string) bool {
	for i, r := range word {
		if 'a' <= r && r <= 'z' || i > 0 && (r == '\'' || r == '’') {
			continue
		}
		if !unicode.IsLetter(r) && !unicode.IsMark(r) || i > 0 && unicode.IsUpper(r) {
			return false
		}
	}
	return word != ""
}
