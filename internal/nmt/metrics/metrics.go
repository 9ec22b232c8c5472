// Package metrics computes corpus BLEU and chrF as sacreBLEU 2.6.0 does with its default settings.
//
// Both metrics are accumulators: add each hypothesis with its references, then ask for the score. They keep only
// counts, and are not safe for concurrent use.
//
// As in sacreBLEU, an empty hypothesis is scored like any other, and an empty reference is a reference of length
// zero, which can be BLEU's closest length. To give a sentence fewer references than the others, pass fewer.
// A sentence with none, which sacreBLEU cannot score, is scored against one empty reference.
package metrics

import (
	"strconv"
	"unicode"
)

// sacreBLEUVersion is the release whose scores this package reproduces.
const sacreBLEUVersion = "2.6.0"

// isSpace is Python's str.isspace, which adds the four ASCII separators to Unicode's white space.
func isSpace(r rune) bool {
	return unicode.IsSpace(r) || 0x1C <= r && r <= 0x1F
}

func orOneEmpty(references []string) []string {
	if len(references) == 0 {
		return []string{""}
	}
	return references
}

// referenceCount is the signature's nrefs: how many references each sentence had.
type referenceCount struct {
	last   int
	varies bool
}

func (c *referenceCount) observe(references int) {
	c.varies = c.varies || c.last != 0 && c.last != references
	c.last = references
}

func (c referenceCount) String() string {
	if c.varies {
		return "var"
	}
	return strconv.Itoa(c.last)
}

// ngrams holds how often each n-gram of one order occurs in a sentence.
type ngrams map[string]int64

// countNgrams counts the runs of 1, 2 and up to so many units in text, where unit i is text[bounds[i]:bounds[i+1]].
func countNgrams(text string, bounds []int, orders int) []ngrams {
	counts := make([]ngrams, orders)
	for n := range counts {
		counts[n] = make(ngrams, len(bounds))
		for i := 0; i+n+1 < len(bounds); i++ {
			counts[n][text[bounds[i]:bounds[i+n+1]]]++
		}
	}
	return counts
}

func (g ngrams) total() (total int64) {
	for _, count := range g {
		total += count
	}
	return total
}

// matches counts the n-grams of g, each at most as often as the reference that has it most.
func (g ngrams) matches(references ...ngrams) (matches int64) {
	for ngram, count := range g {
		var limit int64
		for _, reference := range references {
			limit = max(limit, reference[ngram])
		}
		matches += min(count, limit)
	}
	return matches
}
