package align

import (
	"context"
	"math"
	"slices"
	"sort"

	sentences "chorus/internal/corpus/sentence"
)

// documentPrior is how many tokens the lexicon's frequencies count for beside a document's own. A name that fills a
// document says little about which of its sentences is meant.
const documentPrior = 1000

// Text is one side of a document.
type Text struct {
	Sentences []string
	// Paragraphs has the number of each paragraph's first sentence, rising. It is empty where they are not known.
	Paragraphs []int
}

// SplitSentences cuts paragraphs into sentences.
func SplitSentences(paragraphs []string, tag string) Text {
	var t Text
	splitter := sentences.NewSplitter(tag)
	for _, paragraph := range paragraphs {
		if found := splitter.Split(paragraph); len(found) > 0 {
			t.Paragraphs, t.Sentences = append(t.Paragraphs, len(t.Sentences)), append(t.Sentences, found...)
		}
	}
	return t
}

// bitext is a document in both languages, analysed.
type bitext struct {
	sentences  [2][]sentence
	paragraphs [2][]int
	style      style
	path       []point // the newest alignment
	evidence   float64 // of that path
	cells      int     // the work done on it so far
}

func newBitext(texts [2]Text) *bitext {
	b := &bitext{}
	for side, text := range texts {
		b.paragraphs[side], b.sentences[side] = text.Paragraphs, make([]sentence, len(text.Sentences))
		for i, s := range text.Sentences {
			b.sentences[side][i] = analyse(s)
		}
	}
	return b
}

// align sets the path. Anchors guide the paragraphs, and the paragraphs guide the sentences, which may still cross
// their bounds.
func (b *bitext) align(ctx context.Context, l *lexicon, threads int) error {
	fine := search{lexicon: l, style: b.style, units: b.units(l), threads: threads}
	coarse := search{lexicon: l, style: b.style, threads: threads}
	var starts [2][]int
	var offsets [2][]float64
	for side := range 2 {
		coarse.units[side], starts[side] = groupUnits(b.sentences[side], fine.units[side])
		scale := math.Exp(-b.style.logRatio * float64(side))
		offsets[side] = make([]float64, len(starts[side]))
		for i, u := range coarse.units[side] {
			offsets[side][i+1] = offsets[side][i] + scale*u.length
		}
	}
	anchors := []point{{}}
	for _, p := range l.findAnchors(b.sentences[0], b.sentences[1]) {
		anchors = append(anchors, point{sort.SearchInts(starts[0], p[0]+1) - 1, sort.SearchInts(starts[1], p[1]+1) - 1})
	}
	anchors = append(anchors, point{len(coarse.units[0]), len(coarse.units[1])})
	guide, err := coarse.bestPath(ctx, bandBetween(anchors, offsets, firstRadius))
	if err != nil {
		return err
	}
	for k, p := range guide {
		guide[k] = point{starts[0][p[0]], starts[1][p[1]]}
	}
	b.path, err = fine.bestPath(ctx, bandAround(guide, firstRadius))
	b.evidence, b.cells = fine.evidence, b.cells+coarse.cells+fine.cells
	return err
}

func (b *bitext) units(l *lexicon) [2][]unit {
	return [2][]unit{b.sentenceUnits(l, 0), b.sentenceUnits(l, 1)}
}

func (b *bitext) sentenceUnits(l *lexicon, side int) []unit {
	counts, total := map[token]float32{}, 0
	for _, s := range b.sentences[side] {
		for _, t := range s.tokens {
			counts[t]++
		}
		total += len(s.tokens)
	}
	adjust := func(t token, frequency float32) float32 {
		return (counts[t] + documentPrior*frequency) / (float32(total) + documentPrior)
	}
	units := make([]unit, len(b.sentences[side]))
	for i := range units {
		units[i] = l.sides[side].newUnit(b.sentences[side][i:i+1], b.style.fidelity, adjust)
	}
	for _, first := range b.paragraphs[side] {
		units[first].opens = true
	}
	return units
}

// groupUnits joins sentences into paragraphs, and returns the first sentence of each and then their number. A long
// paragraph is cut into pieces, so that one link can hold a piece even if the other side has each sentence apart.
func groupUnits(sentences []sentence, units []unit) (groups []unit, starts []int) {
	for first := 0; first < len(units); {
		group, end := unit{words: slices.Clone(units[first].words), length: units[first].length}, first+1
		for ; end < min(first+maxSpan, len(units)) && !units[end].opens; end++ {
			group.words, group.length = append(group.words, units[end].words...), group.length+units[end].length
		}
		group.sentences = sentences[first:end]
		groups, starts, first = append(groups, group), append(starts, first), end
	}
	return groups, append(starts, len(units))
}

// links is the number of the path's links. Link k lies between its points k and k+1.
func (b *bitext) links() int { return len(b.path) - 1 }

func (b *bitext) size(k int) point {
	return point{b.path[k+1][0] - b.path[k][0], b.path[k+1][1] - b.path[k][1]}
}

// isGap reports whether there is a link k, and it has an empty side.
func (b *bitext) isGap(k int) bool {
	return 0 <= k && k < b.links() && min(b.size(k)[0], b.size(k)[1]) == 0
}

func (b *bitext) sides(k int) [2][]sentence { return between(b.sentences, b.path[k], b.path[k+1]) }

func between[T any](sides [2][]T, from, to point) [2][]T {
	return [2][]T{sides[0][from[0]:to[0]], sides[1][from[1]:to[1]]}
}

func (b *bitext) wordEvidence(l *lexicon, units [2][]unit, k int) float64 {
	return l.wordEvidence(b.sides(k), between(units, b.path[k], b.path[k+1]))
}
