package summary

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"chorus/internal/corpus/language"
)

const (
	// priorShare is the weight of the whole sample, as the prior of a component's counts.
	priorShare = 0.1
	// leastEvidence, in standard deviations, is more than chance gives to any of thousands of words.
	leastEvidence = 4
)

// words returns the distinct words of a text, sorted and in lower case. Where a script has no spaces, every two
// neighbouring characters stand for a word.
func words(text string) []string {
	var found []string
	var current []rune
	var unspaced bool
	flush := func() {
		if unspaced && len(current) > 2 {
			for i := range len(current) - 1 {
				found = append(found, string(current[i:i+2]))
			}
		} else if word := strings.Trim(string(current), "'’"); word != "" {
			found = append(found, word)
		}
		current = current[:0]
	}
	for _, r := range strings.ToLower(text) {
		switch {
		case unicode.IsLetter(r):
			// Marks of length and repetition belong to no one script.
			if next := unicode.In(r, language.Unspaced...); next != unspaced && !unicode.Is(unicode.Lm, r) {
				flush()
				unspaced = next
			}
			current = append(current, r)
		case unicode.IsMark(r), !unspaced && (r == '\'' || r == '’'):
			current = append(current, r)
		default:
			flush()
		}
	}
	flush()
	slices.Sort(found)
	return slices.Compact(found)
}

// alike reports whether most words of the shorter of two sentences are in the other.
func alike(a, b []string) bool {
	var shared int
	for _, word := range a {
		if _, ok := slices.BinarySearch(b, word); ok {
			shared++
		}
	}
	return 2*shared > min(len(a), len(b))
}

type counts struct {
	of    map[string]float64
	total float64
}

func (c *counts) add(words []string, weight float64) {
	for _, word := range words {
		c.of[word] += weight
	}
	c.total += weight * float64(len(words))
}

// A tally counts the words of one language, in all and for each component.
type tally struct {
	all  counts
	each []counts
}

func newTally(components int) *tally {
	t := &tally{all: counts{of: map[string]float64{}}, each: make([]counts, components)}
	for z := range t.each {
		t.each[z].of = map[string]float64{}
	}
	return t
}

func (t *tally) add(words []string, shares []float32) {
	t.all.add(words, 1)
	for z, share := range shares {
		if share > 0 {
			t.each[z].add(words, float64(share))
		}
	}
}

// evidence is the log-odds ratio of a counted word in a component against the others, under a Dirichlet prior, in
// standard deviations.
func (t *tally) evidence(word string, z int) float64 {
	all, own := t.all.of[word], t.each[z].of[word]
	prior, priorTotal := priorShare*all, priorShare*t.all.total
	here, elsewhere := own+prior, all-own+prior
	// The 1 keeps the odds finite in a language of one word.
	odds := here / (1 + t.each[z].total + priorTotal - here)
	otherOdds := elsewhere / (1 + t.all.total - t.each[z].total + priorTotal - elsewhere)
	return math.Log(odds/otherOdds) / math.Sqrt(1/here+1/elsewhere)
}

func (t *tally) typical(z int) []string {
	scores := map[string]float64{}
	for word := range t.each[z].of {
		if evidence := t.evidence(word, z); evidence >= leastEvidence {
			scores[word] = evidence
		}
	}
	return ranked(scores, strings.Compare)[:min(len(scores), typicalWords)]
}

// typicality is about the mean evidence of a sentence's words.
func (t *tally) typicality(words []string, z int) (sum float64) {
	for _, word := range words {
		sum += t.evidence(word, z)
	}
	return sum / float64(len(words)+shortSentence)
}

// ranked returns the keys with the highest score first.
func ranked[K comparable](scores map[K]float64, onTie func(a, b K) int) []K {
	return slices.SortedFunc(maps.Keys(scores), func(a, b K) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), onTie(a, b)) })
}
