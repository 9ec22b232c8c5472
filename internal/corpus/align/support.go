package align

import (
	"context"
	"slices"
)

// The search finds lucky matches in any two texts, and a lexicon that is learnt from them agrees with them: even a
// fold that is left out has steered the alignment of the other folds' words. So each part of a batch is judged by a
// lexicon that is learnt anew without it. A part is one stretch, since neighbours share their names and topics.
const parts = 4

const (
	// The search gains about linkLuck on each pair of two unrelated texts by choosing its links. It gains up to
	// styleLuck more, and their likeness, as far as the style and the lexicon are fitted to them.
	linkLuck, styleLuck = 0.3, 0.5
	// passageCost is the evidence against a translated passage's beginning or ending inside a document.
	passageCost = 12
	// presumption is the evidence that documents translate each other because they were given as such.
	presumption = 1
)

// judge turns paths into links, with their scores and their support.
func (a *Aligner) judge(ctx context.Context, bitexts []*bitext) ([][]Link, error) {
	links, evidence := make([][]Link, len(bitexts)), make([][]float64, len(bitexts))
	for i, b := range bitexts {
		links[i], evidence[i] = make([]Link, b.links()), make([]float64, b.links())
	}
	for _, part := range cutParts(bitexts) {
		l, err := a.learnWithout(ctx, bitexts, part)
		if err != nil {
			return nil, err
		}
		for i, b := range bitexts {
			if part[i].Start == part[i].End {
				continue
			}
			units := b.units(l)
			spans := [2][][maxSpan]span{measureSpans(units[0]), measureSpans(units[1])}
			for k := part[i].Start; k < part[i].End; k++ {
				links[i][k], evidence[i][k] = b.link(l, k), b.linkEvidence(l, units, spans, k)
			}
		}
	}
	for i, b := range bitexts {
		for k, translated := range translatedPassages(evidence[i]) {
			links[i][k].Supported = translated && !b.isGap(k)
		}
	}
	return links, nil
}

// cutParts shares out a batch's links evenly and in order. A part has a range of each document's.
func cutParts(bitexts []*bitext) (cut [parts][]Span) {
	total := 0
	for _, b := range bitexts {
		total += b.links()
	}
	for n := range parts {
		start, end := n*total/parts, (n+1)*total/parts
		for _, b := range bitexts {
			cut[n] = append(cut[n], Span{min(max(start, 0), b.links()), min(max(end, 0), b.links())})
			start, end = start-b.links(), end-b.links()
		}
	}
	return cut
}

// learnWithout leaves out the copies of a part's pairs too, as where a folder has one document in two formats.
func (a *Aligner) learnWithout(ctx context.Context, bitexts []*bitext, part []Span) (*lexicon, error) {
	judged := map[uint64]bool{}
	for i, b := range bitexts {
		for _, s := range b.sentences[0][b.path[part[i].Start][0]:b.path[part[i].End][0]] {
			judged[s.hash] = true
		}
	}
	keep := func(e example) bool { return !judged[e[0].hash] }
	return a.learn(ctx, surestLinks(bitexts, keep), keep)
}

func (b *bitext) link(l *lexicon, k int) Link {
	from, to := b.path[k], b.path[k+1]
	link := Link{Source: Span{from[0], to[0]}, Target: Span{from[1], to[1]}}
	if !b.isGap(k) {
		link.Score = l.score(b.sides(k), b.style, 0) // the lexicon has not learnt the neighbours' topic
	}
	return link
}

// linkEvidence is what the search counts for a link, less luck. Paragraphs are left out, since a search can make
// those of any two texts agree.
func (b *bitext) linkEvidence(l *lexicon, units [2][]unit, spans [2][][maxSpan]span, k int) float64 {
	switch {
	case b.isGap(k) && b.isGap(k-1):
		return gapExtension
	case b.isGap(k):
		return b.style.gapOpening
	}
	fitted := float64(b.links()) / float64(b.links()+usualLinks)
	luck := linkLuck + fitted*(styleLuck+b.likeness(l, units, k))
	end, size := b.path[k+1], b.size(k)
	source, target := &spans[0][end[0]][size[0]-1], &spans[1][end[1]][size[1]-1]
	return b.style.formEvidence(slices.Index(shapes[:], size), source, target) + b.wordEvidence(l, units, k) - luck
}

// likeness is the evidence that a pair's source gets from the targets around it. Two texts that only turn to dialogue
// at the same place have that much.
func (b *bitext) likeness(l *lexicon, units [2][]unit, k int) float64 {
	const reach = 3 // links
	var sum, count float64
	for n := max(0, k-reach); n <= min(k+reach, b.links()-1); n++ {
		if n != k && !b.isGap(n) {
			from, to := point{b.path[k][0], b.path[n][1]}, point{b.path[k+1][0], b.path[n+1][1]}
			sum, count = sum+l.wordEvidence(between(b.sentences, from, to), between(units, from, to)), count+1
		}
	}
	return max(0, sum/max(count, 1))
}

// translatedPassages marks the runs of links whose evidence has the greatest sum, less passageCost for each edge.
// It is the Viterbi algorithm on two states.
func translatedPassages(evidence []float64) []bool {
	type choice struct{ entered, left bool }
	choices := make([]choice, len(evidence))
	inside, outside := float64(presumption), 0.0
	for k, e := range evidence {
		choices[k] = choice{outside-passageCost > inside, inside-passageCost > outside}
		inside, outside = max(inside, outside-passageCost)+e, max(outside, inside-passageCost)
	}
	translated, state := make([]bool, len(evidence)), inside > outside
	for k, c := range slices.Backward(choices) {
		if translated[k] = state; state && c.entered || !state && c.left {
			state = !state
		}
	}
	return translated
}
