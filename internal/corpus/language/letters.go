package language

import (
	"math/bits"
	"slices"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/rangetable"
)

// letterScripts are the scripts that Letters tells apart.
var letterScripts = [...]*unicode.RangeTable{
	nil, // no letter, or one of another script
	unicode.Latin, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer,
	unicode.Myanmar, unicode.Tibetan, unicode.Cyrillic, unicode.Greek, unicode.Arabic, unicode.Hebrew, unicode.Armenian,
	unicode.Georgian, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati, unicode.Tamil, unicode.Telugu,
	unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Ethiopic,
}

// scriptIndex gives the place in letterScripts of each character of the first four planes, above which is no letter.
var scriptIndex = sync.OnceValue(func() *[4 << 16]uint8 {
	index := new([4 << 16]uint8)
	for place := 1; place < len(letterScripts); place++ {
		rangetable.Visit(letterScripts[place], func(r rune) {
			if unicode.IsLetter(r) || unicode.IsMark(r) {
				index[r] = uint8(place)
			}
		})
	}
	return index
})

// ScriptSet is a Script as bits, for questions that are asked of every line of a corpus.
type ScriptSet uint32

// Set returns the script as a set.
func (s Script) Set() (set ScriptSet) {
	for _, table := range s {
		if place := slices.Index(letterScripts[:], table); place > 0 {
			set |= 1 << place
		}
	}
	return set
}

// Letters counts the characters of a text by script.
type Letters struct {
	Characters int       // all, letters or not
	Scripts    ScriptSet // those that occur
	counts     [len(letterScripts)]int32
}

// CountLetters counts text's letters in one pass.
func CountLetters(text string) (l Letters) {
	index := scriptIndex()
	for _, r := range text {
		l.Characters++
		if int(r) < len(index) {
			l.counts[index[r]]++
			l.Scripts |= 1 << index[r]
		}
	}
	l.Scripts &^= 1
	return l
}

// In returns how many of the letters belong to the scripts.
func (l *Letters) In(scripts ScriptSet) (count int) {
	for set := uint32(scripts & l.Scripts); set != 0; set &= set - 1 {
		count += int(l.counts[bits.TrailingZeros32(set)])
	}
	return count
}
