package metrics

import (
	"fmt"
	"strings"
)

const (
	chrfOrders      = 6
	chrfBetaSquared = 4 // β = 2: recall weighs more than precision
)

// ChrF accumulates corpus chrF: case-sensitive character n-grams of orders 1 to 6, white space removed, β = 2.
type ChrF struct {
	references referenceCount
	counts     chrfCounts
}

// chrfCounts holds, for each order, the n-grams in the hypothesis, in the reference and in both.
type chrfCounts [chrfOrders]struct{ hypothesis, reference, matches int64 }

// NewChrF returns an empty accumulator.
func NewChrF() *ChrF {
	return &ChrF{}
}

// Add counts one translation against the reference that scores it highest, the first on a tie.
func (c *ChrF) Add(hypothesis string, references ...string) {
	references = orOneEmpty(references)
	c.references.observe(len(references))

	found := characterNgrams(hypothesis)
	var best chrfCounts
	for i, reference := range references {
		counts := compareCharacters(found, characterNgrams(reference))
		if i == 0 || counts.score() > best.score() {
			best = counts
		}
	}
	c.Merge(&ChrF{counts: best})
}

// Merge adds another accumulator's counts.
func (c *ChrF) Merge(other *ChrF) {
	for n, order := range other.counts {
		c.counts[n].hypothesis += order.hypothesis
		c.counts[n].reference += order.reference
		c.counts[n].matches += order.matches
	}
}

// Score returns chrF, from 0 to 100, for all that was added.
func (c *ChrF) Score() float64 {
	return c.counts.score()
}

// Signature returns sacreBLEU's signature for the same settings and number of references.
func (c *ChrF) Signature() string {
	return fmt.Sprintf("nrefs:%s|case:mixed|eff:yes|nc:%d|nw:0|space:no|version:%s", c.references, chrfOrders, sacreBLEUVersion)
}

func characterNgrams(line string) []ngrams {
	text := strings.Join(strings.FieldsFunc(line, isSpace), "")
	var bounds []int
	for start := range text {
		bounds = append(bounds, start)
	}
	return countNgrams(text, append(bounds, len(text)), chrfOrders)
}

func compareCharacters(hypothesis, reference []ngrams) (counts chrfCounts) {
	for n := range counts {
		// sacreBLEU does not count a hypothesis's n-grams of an order that the reference is too short to have.
		if len(reference[n]) == 0 {
			break
		}
		counts[n].hypothesis = hypothesis[n].total()
		counts[n].reference = reference[n].total()
		counts[n].matches = hypothesis[n].matches(reference[n])
	}
	return counts
}

// score averages precision and recall over the orders that both sides have, then takes one F-score.
// It rounds at the same places as sacreBLEU, since the last bit can decide between two references.
func (c *chrfCounts) score() float64 {
	var precision, recall, orders float64
	for _, order := range c {
		if order.hypothesis > 0 && order.reference > 0 {
			precision += float64(order.matches) / float64(order.hypothesis)
			recall += float64(order.matches) / float64(order.reference)
			orders++
		}
	}
	if precision == 0 {
		return 0
	}
	precision /= orders
	recall /= orders
	return 100 * ((1 + chrfBetaSquared) * precision * recall / (chrfBetaSquared*precision + recall))
}
