package align

import (
	"math"
	"slices"
)

// shapes are how many units of each side a link may join.
var shapes = [...]point{{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 3}, {3, 1}, {1, 4}, {4, 1}}

// style is how a document was translated. It is fitted to the document's own links.
type style struct {
	logRatio          float64              // of a target's length to its source's
	spread, logSpread float64              // of that ratio, as a multiple of a literal translation's
	priors            [len(shapes)]float64 // the logarithm of each shape's probability
	gapOpening        float64              // the evidence against the first link of a gap
	fidelity          float32              // the share of the words that the lexicon expects and the translator kept
}

// A gap opens with no more evidence than literalGap, and no less than rareGap.
const literalGap, rareGap = -2.5, -3.8

func literalStyle(logRatio float64) style {
	return style{logRatio, 1, 0, [...]float64{-0.2, -3.2, -3.2, -5, -4.8, -4.8, -6, -6}, literalGap, 1}
}

// freeStyle supposes that all of one side translates all of the other, however much longer it is.
func (b *bitext) freeStyle() style {
	const spread = 1.4
	logRatio := math.Log((1 + lengthOf(b.sentences[1])) / (1 + lengthOf(b.sentences[0])))
	return style{logRatio, spread, math.Log(spread), [...]float64{-0.6, -2, -2, -4, -3.2, -3.2, -4.5, -4.5}, -3.2, 1}
}

// usualLinks is how many links the usual style counts for beside a document's own.
const usualLinks = 30

// habits sums up the links of some documents.
type habits struct {
	pairs, gaps       float64 // a run of links with an empty side is one gap
	shapes            [len(shapes)]float64
	logRatio, weights float64 // long pairs weigh more
	deviation         float64
}

func (h *habits) add(b *bitext) {
	for k := range b.links() {
		if b.isGap(k) {
			if !b.isGap(k - 1) {
				h.gaps++
			}
			continue
		}
		h.pairs++
		h.shapes[slices.Index(shapes[:], b.size(k))]++
		sides := b.sides(k)
		source, target := newExtent(lengthOf(sides[0])), newExtent(lengthOf(sides[1]))
		logRatio, scale := target.log-source.log, (source.scale+target.scale)/2
		h.logRatio, h.weights = h.logRatio+logRatio/(scale*scale), h.weights+1/(scale*scale)
		h.deviation += math.Abs(logRatio-b.style.logRatio) / scale
	}
}

// style is drawn towards the usual one where the links are few.
func (h *habits) style(usual style) style {
	const (
		// tightness leaves out the share of the deviation that wrong links bring.
		tightness = 0.85
		// hiddenGaps makes up for the gaps that a best path hides in its pairs, or it would have fewer each round.
		hiddenGaps = 2.7
	)
	if h.pairs == 0 {
		return usual
	}
	s := usual
	s.logRatio += (h.logRatio/h.weights - usual.logRatio) * h.pairs / (h.pairs + usualLinks)
	s.spread = max(1, (tightness*h.deviation+usualLinks*usual.spread)/(h.pairs+usualLinks))
	s.logSpread = math.Log(s.spread)
	for n, count := range h.shapes {
		s.priors[n] = math.Log((count + usualLinks*math.Exp(usual.priors[n])) / (h.pairs + h.gaps + usualLinks))
	}
	gaps := hiddenGaps*h.gaps/2 + usualLinks*math.Exp(usual.gapOpening) // on each side
	s.gapOpening = min(literalGap, max(rareGap, math.Log(gaps/(h.pairs+h.gaps+usualLinks))))
	return s
}

// fitStyles fits a style to the batch, and from that one to each of its documents.
func fitStyles(l *lexicon, bitexts []*bitext) {
	usual := literalStyle(l.logRatio)
	if len(bitexts) > 1 {
		var all habits
		for _, b := range bitexts {
			all.add(b)
		}
		usual = all.style(usual)
	}
	for _, b := range bitexts {
		var own habits
		own.add(b)
		b.style = own.style(usual)
		b.fitFidelity(l)
	}
}

// fitFidelity lowers the fidelity for as long as that explains the pairs' words better.
func (b *bitext) fitFidelity(l *lexicon) {
	const leastGain = 2
	best, fitted := math.Inf(-1), b.style.fidelity
	for _, fidelity := range []float32{1, 0.8, 0.6, 0.4} {
		b.style.fidelity = fidelity
		units, evidence := b.units(l), 0.0
		for k := range b.links() {
			if !b.isGap(k) {
				evidence += b.wordEvidence(l, units, k)
			}
		}
		if evidence < best+leastGain {
			break
		}
		best, fitted = evidence, fidelity
	}
	b.style.fidelity = fitted
}
