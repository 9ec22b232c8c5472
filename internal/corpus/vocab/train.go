package vocab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// maxUnspacedBytes bounds the text from which merges or words are learnt in a language without spaces. Its runs
// hardly ever repeat, so it takes far more time and memory for its size.
const maxUnspacedBytes = 12 << 20

// units are the values of --source-unit.
var units = map[string]Kind{"char": Characters, "bpe": BPE, "word": Words}

// CheckUnit reports quickly what TrainUnit would refuse of its arguments, short of reading the whole dictionary.
func CheckUnit(unit, dictionaryPath, tag string) error {
	kind, known := units[unit]
	needsDictionary := kind == Words && !WrittenWithSpaces(tag)
	switch {
	case !known && unit != "":
		return fmt.Errorf("--source-unit is %q: give char, bpe or word", unit)
	case needsDictionary && dictionaryPath == "":
		return fmt.Errorf("%s has no spaces between words, so --source-unit word needs --word-dictionary FILE: %s", tag, dictionaryHelp)
	case needsDictionary:
		if _, err := os.Stat(dictionaryPath); err != nil {
			return fmt.Errorf("--word-dictionary: %w", err)
		}
	case dictionaryPath != "":
		return errors.New("--word-dictionary serves only --source-unit word, in a language without spaces: leave it out")
	}
	return nil
}

// TrainUnit learns the vocabulary of a language in units of "char", "bpe" or "word". The unit "" is characters for a
// language without spaces and BPE for any other. Only words of a language without spaces need a dictionary.
func TrainUnit(ctx context.Context, unit, dictionaryPath, tag string, lines []string, size int) (*Vocabulary, error) {
	if err := CheckUnit(unit, dictionaryPath, tag); err != nil {
		return nil, err
	}
	if WrittenWithSpaces(tag) {
		return Train(ctx, cmp.Or(units[unit], BPE), lines, size)
	}
	return learn(ctx, cmp.Or(units[unit], Characters), "", dictionaryPath, lines, size)
}

// Train learns a vocabulary of at most size ids, for text whose words follow spaces unless kind is Characters. It
// depends on the lines alone, and not on their order. Memory grows with the lines, so a large corpus gives a sample.
func Train(ctx context.Context, kind Kind, lines []string, size int) (*Vocabulary, error) {
	return learn(ctx, kind, " ", "", lines, size)
}

// learn takes what stands before a word: a space, or nothing in a language without spaces.
func learn(ctx context.Context, kind Kind, prefix, dictionaryPath string, lines []string, size int) (*Vocabulary, error) {
	if size < MinSize {
		return nil, fmt.Errorf("a vocabulary of %d is too small: the bytes and marks alone take %d", size, MinSize)
	}
	room := size - firstText
	if kind == Characters {
		return Parse(marshal(kind, "", ranked(alphabet(lines, room))))
	}
	// Half the room is left to longer pieces. Rare characters must not crowd them out: they can be spelt in bytes.
	characters := alphabet(lines, (room+1)/2)
	if prefix == "" {
		lines = thin(lines, maxUnspacedBytes)
	}
	switch {
	case kind == BPE:
		texts, err := learnMerges(ctx, lines, characters, prefix, room)
		if err != nil {
			return nil, err
		}
		return Parse(marshal(kind, prefix, ranked(texts)))
	case prefix == "":
		counts, err := countDictionaryWords(ctx, dictionaryPath, lines)
		if err != nil {
			return nil, err
		}
		return Parse(marshal(kind, prefix, wordPieces(counts, characters, room)))
	}
	return Parse(marshal(kind, prefix, wordPieces(countRuns(lines, characters, prefix), characters, room)))
}

// thin returns about limit bytes of the lines at most. It chooses by hash, so their order does not matter.
func thin(lines []string, limit int) []string {
	total := 0
	for _, line := range lines {
		total += len(line)
	}
	if total <= limit {
		return lines
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return xxh3.HashString(line)%uint64(total) >= uint64(limit) })
}

// alphabet returns the space and then the most frequent characters, at most room in all. Control characters and
// line separators stay bytes, so that any tool can list the pieces one to a line.
func alphabet(lines []string, room int) []string {
	counts := make([]int32, unicode.MaxRune+1)
	var runes []rune
	for _, line := range lines {
		for _, r := range line {
			if counts[r]++; counts[r] == 1 {
				runes = append(runes, r)
			}
		}
	}
	runes = slices.DeleteFunc(runes, func(r rune) bool {
		return r == ' ' || r == utf8.RuneError || strings.ContainsRune(spaceMark, r) ||
			unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
	})
	slices.SortFunc(runes, func(a, b rune) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	texts := []string{" "}
	for _, r := range runes[:min(len(runes), room-1)] {
		texts = append(texts, string(r))
	}
	return texts
}

// scoreStep is what scores are multiples of. Their sums are then exact, so that equal cuts tie in every program.
const scoreStep = 1.0 / 256

// wordPieces returns the alphabet and then the most frequent words, at most room in all, scored by their
// log-frequencies. A word that finds no room adds to the frequencies of its characters.
func wordPieces(counts map[string]int64, alphabet []string, room int) []piece {
	var words []string
	for word, count := range counts {
		if count >= minMergeCount && utf8.RuneCountInString(word) > 1 {
			words = append(words, word)
		}
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	texts := slices.Concat(alphabet, words[:min(len(words), room-len(alphabet))])

	uses := make(map[string]int64, len(texts))
	for _, text := range texts {
		uses[text] = 1 // a character that occurs only inside words must still have a score
	}
	total := int64(len(texts))
	use := func(text string, count int64) bool {
		_, kept := uses[text]
		if kept {
			uses[text] += count
			total += count
		}
		return kept
	}
	for word, count := range counts {
		if !use(word, count) {
			for _, r := range word {
				use(string(r), count)
			}
		}
	}
	pieces := make([]piece, len(texts))
	for i, text := range texts {
		score := math.Log(float64(uses[text]) / float64(total))
		pieces[i] = piece{text, float32(math.Round(score/scoreStep) * scoreStep), typeNormal}
	}
	return pieces
}
