package sentence

import (
	_ "embed"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"chorus/internal/corpus/chars"
)

//go:embed abbreviations.txt
var abbreviationsFile string

// habits are how a language uses the full stop inside a sentence. abbreviations.txt explains each.
type habits struct {
	always, beforeNumber, starters, words map[string]bool
	ordinals                              bool
}

func habitsOf(base string) *habits {
	h := &habits{always: map[string]bool{}, beforeNumber: map[string]bool{}, starters: map[string]bool{}, words: map[string]bool{}}
	lists := map[string]map[string]bool{"always": h.always, "number": h.beforeNumber, "starts": h.starters}
	for line := range strings.Lines(abbreviationsFile) {
		heading, words, _ := strings.Cut(line, ":")
		names := strings.Fields(heading)
		if len(names) < 2 || names[0] == "#" || names[1] != "*" && !slices.Contains(names[1:], base) {
			continue
		}
		h.ordinals = h.ordinals || names[0] == "ordinals"
		for word := range strings.FieldsSeq(norm.NFKC.String(words)) {
			if names[0] == "words" {
				h.words[word] = true
				continue
			}
			first, size := utf8.DecodeRuneInString(word)
			for _, spelling := range []string{word, string(unicode.ToUpper(first)) + word[size:], strings.ToUpper(word)} {
				lists[names[0]][spelling] = true
			}
		}
	}
	return h
}

// abbreviates reports whether a full stop and a space, between two texts, belong to the word before them.
func (h *habits) abbreviates(before, after string) bool {
	inWord := func(r rune) bool { return isWordPart(r) && !isIdeographic(r) || r == '.' }
	before, after = norm.NFKC.String(before), norm.NFKC.String(after)
	lead := strings.TrimRightFunc(before, inWord)
	word, following := before[len(lead):], after[:len(after)-len(strings.TrimLeftFunc(after, inWord))]
	last, next := word[strings.LastIndexByte(word, '.')+1:], chars.First(after)
	letter, letters := chars.First(last), utf8.RuneCountInString(last)

	switch {
	case last == "" || letters == 1 && strings.ContainsRune("'’", chars.Last(lead)):
		return false
	case h.always[word], h.beforeNumber[word] && unicode.IsDigit(next):
		return true
	case isSmall(next): // in a text with no capitals
		return letters < 3 || h.always[string(unicode.ToUpper(letter))+last[utf8.RuneLen(letter):]]
	case h.starters[following], h.words[word]:
		return false
	case unicode.IsDigit(letter):
		return h.ordinals && len(last) <= 2
	case h.ordinals && strings.Trim(word, "IVX") == "":
		return true
	case unicode.In(letter, unicode.Thai, unicode.Lao):
		return letters <= 3
	case letters > 1 || !unicode.IsLetter(letter) || unicode.Is(unicode.Hangul, letter):
		return false
	case isSmall(letter): // a word in many languages, unless it is part of such as e.g. or z. B.
		return last != word || unicode.IsDigit(next) || isInitial(following) || isInitial(lastWord(lead))
	}
	return unicode.IsUpper(letter) || unicode.In(letter, unicode.Georgian, unicode.Arabic, unicode.Hebrew)
}

func isInitial(word string) bool {
	return utf8.RuneCountInString(word) == 2 && unicode.IsLetter(chars.First(word)) && word[len(word)-1] == '.'
}

func lastWord(text string) string {
	text = strings.TrimSpace(text)
	return strings.TrimLeftFunc(text[strings.LastIndexByte(text, ' ')+1:], isOpener)
}
