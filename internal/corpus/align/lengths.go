package align

import "math"

// The logarithm of the ratio of lengths has a Laplace distribution, whose squared scale is lengthNoise plus shortNoise
// over the length. Among strangers it is spread over strangerRange.
const lengthNoise, shortNoise, strangerRange = 0.005, 1.0, 2.2

func lengthOf(sentences []sentence) (length float64) {
	for _, s := range sentences {
		length += s.length
	}
	return length
}

// extent is the length of one side of a link, in the form that lengthEvidence needs.
type extent struct{ log, scale, logScale float64 }

func newExtent(length float64) extent {
	scale := math.Sqrt(lengthNoise + shortNoise/length)
	return extent{math.Log(length), scale, math.Log(2 * scale / strangerRange)}
}

func (s *style) lengthEvidence(source, target extent) float64 {
	deviation := 2 * math.Abs(target.log-source.log-s.logRatio) / (s.spread * (source.scale + target.scale))
	return -deviation - (source.logScale+target.logScale)/2 - s.logSpread
}

// formEvidence is that of a link's shape, which is given by its index, and of its lengths.
func (s *style) formEvidence(shape int, source, target *span) float64 {
	return s.priors[shape] + s.lengthEvidence(source.extent, target.extent) + source.surprise + target.surprise
}

// span is one side of a possible link.
type span struct {
	extent
	surprise        float64 // a length that is rare in the document says more when it is matched
	breaks, opening float64
}

// measureSpans describes the last one to maxSpan units before each point.
func measureSpans(units []unit) [][maxSpan]span {
	spans := make([][maxSpan]span, len(units)+1)
	for end := range spans {
		var length, breaks float64
		for n := range min(maxSpan, end) {
			u := units[end-1-n]
			length += u.length
			spans[end][n] = span{extent: newExtent(length), breaks: breaks}
			if u.opens {
				spans[end][n].opening, breaks = breaksAgree, breaks+breakInside
			}
		}
	}
	for n := range min(maxSpan, len(units)) {
		setSurprise(spans[n+1:], n)
	}
	return spans
}

// setSurprise fits a logistic distribution to the log lengths of the spans of n+1 units, to stand in for the flat one
// of strangerRange. Each side of a link makes half of that change.
func setSurprise(spans [][maxSpan]span, n int) {
	const (
		usualSpans, usualDeviation = 10, 0.5
		// A share of the lengths may be anywhere in a wide range, which bounds the surprise.
		oddShare, oddRange = 0.1, 4
	)
	var mean float64
	for i := range spans {
		mean += spans[i][n].log / float64(len(spans))
	}
	deviation := usualSpans * usualDeviation / math.Sqrt(float64(n+1))
	for i := range spans {
		deviation += math.Abs(spans[i][n].log - mean)
	}
	scale := deviation / float64(len(spans)+usualSpans) / (2 * math.Ln2)
	for i := range spans {
		tail := math.Exp(-math.Abs(spans[i][n].log-mean) / scale)
		density := (1-oddShare)*tail/(scale*(1+tail)*(1+tail)) + oddShare/oddRange
		spans[i][n].surprise = -math.Log(density*strangerRange) / 2
	}
}
