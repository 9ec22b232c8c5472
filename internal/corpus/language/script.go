package language

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/language"
)

// Script is the Unicode scripts in which a language is written. It is empty where they are not known.
type Script []*unicode.RangeTable

// scripts is keyed by ISO 15924 code.
var scripts = map[string]Script{
	"Hans": {unicode.Han}, "Hant": {unicode.Han}, "Hani": {unicode.Han},
	"Jpan": {unicode.Han, unicode.Hiragana, unicode.Katakana}, "Kore": {unicode.Hangul},
	"Thai": {unicode.Thai}, "Laoo": {unicode.Lao}, "Khmr": {unicode.Khmer}, "Mymr": {unicode.Myanmar},
	"Tibt": {unicode.Tibetan}, "Latn": {unicode.Latin}, "Cyrl": {unicode.Cyrillic}, "Grek": {unicode.Greek},
	"Arab": {unicode.Arabic}, "Hebr": {unicode.Hebrew}, "Armn": {unicode.Armenian}, "Geor": {unicode.Georgian},
	"Deva": {unicode.Devanagari}, "Beng": {unicode.Bengali}, "Guru": {unicode.Gurmukhi}, "Gujr": {unicode.Gujarati},
	"Taml": {unicode.Tamil}, "Telu": {unicode.Telugu}, "Knda": {unicode.Kannada}, "Mlym": {unicode.Malayalam},
	"Sinh": {unicode.Sinhala}, "Ethi": {unicode.Ethiopic},
}

// Unspaced holds the scripts that put no spaces between words.
var Unspaced = Script{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

// ScriptOf returns the script that a tag names, or else the usual one of its language.
func ScriptOf(tag string) Script {
	parsed, ok := parse(tag)
	script, confidence := parsed.Script()
	if !ok || confidence == language.No {
		return nil
	}
	return scripts[script.String()]
}

// In reports whether text holds a character of the script.
func (s Script) In(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, s...) })
}

// Overlaps reports whether two scripts have characters in common.
func (s Script) Overlaps(other Script) bool { return len(s.without(other)) < len(s) }

// IsLatin reports whether s is the Latin script.
func (s Script) IsLatin() bool { return slices.Contains(s, unicode.Latin) }

func (s Script) without(other Script) Script {
	return slices.DeleteFunc(slices.Clone(s), func(table *unicode.RangeTable) bool { return slices.Contains(other, table) })
}

// Side is one of the two languages of a pair, or neither.
type Side int

// The sides. From and To can index an array of two.
const (
	Neither Side = iota - 1
	From
	To
)

// Teller returns a function that tells which of two languages a text is in, or nil if their scripts cannot tell.
func Teller(from, to string) func(text string) Side {
	both := [2]Script{ScriptOf(from), ScriptOf(to)}
	if len(both[From]) == 0 || len(both[To]) == 0 || slices.Equal(both[From], both[To]) {
		return nil
	}
	// Latin letters turn up in every language, and Han characters in Japanese, so the other script is asked first.
	first, second := From, To
	if both[From].IsLatin() || len(both[From].without(both[To])) == 0 {
		first, second = To, From
	}
	own := both[first].without(both[second])
	return func(text string) Side {
		switch {
		case own.In(text):
			return first
		case both[second].In(text):
			return second
		}
		return Neither
	}
}
