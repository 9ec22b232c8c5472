package align

import (
	"math/rand/v2"
	"strings"

	"chorus/internal/corpus/align"
	"chorus/internal/corpus/read"
)

// The chance of each kind of link, at each place in an article. The rest are one to one.
const (
	deleted    = 0.05  // on each side
	twoToOne   = 0.045 // in each direction, as are the next two
	threeToOne = 0.008
	fourToOne  = 0.002
	twoToTwo   = 0.015
)

// trial is a document whose true links are known.
type trial struct {
	texts [2]align.Text
	links []align.Link
}

func (t *trial) add(sides [2][]string) {
	var spans [2]align.Span
	for side, sentences := range sides {
		text := &t.texts[side]
		spans[side] = align.Span{Start: len(text.Sentences), End: len(text.Sentences) + len(sentences)}
		text.Sentences = append(text.Sentences, sentences...)
	}
	t.links = append(t.links, align.Link{Source: spans[0], Target: spans[1]})
}

// disturb appends an article's pairs to a trial, with some merged and some deleted.
func (t *trial) disturb(pairs []read.Pair, random *rand.Rand) {
	for len(pairs) > 0 {
		side, draw := random.IntN(2), random.Float64()
		below := func(chance float64) bool { draw -= chance; return draw < 0 }
		take := func(n int) (sides [2][]string) {
			for _, p := range pairs[:min(n, len(pairs))] {
				sides[0], sides[1] = append(sides[0], p.Source), append(sides[1], p.Target)
			}
			pairs = pairs[len(sides[0]):]
			return sides
		}
		merged := func(n int) [2][]string {
			sides := take(n)
			sides[side] = []string{merge(sides[side], side)}
			return sides
		}
		switch {
		case below(2 * deleted):
			sides := take(1)
			sides[side] = nil
			t.add(sides)
		case below(2 * twoToOne):
			t.add(merged(2))
		case below(2 * threeToOne):
			t.add(merged(3))
		case below(2 * fourToOne):
			t.add(merged(4))
		case below(twoToTwo) && len(pairs) > 1 && canRecut(pairs[0], side):
			sides := take(2)
			head, tail, _ := strings.Cut(sides[side][0], commas[side])
			sides[side] = []string{head + stops[side], merge([]string{tail, sides[side][1]}, side)}
			t.add(sides)
		default:
			t.add(take(1))
		}
	}
}

var commas, stops = [2]string{"，", ", "}, [2]string{"。", "."}

// canRecut reports whether a sentence has a comma at which it could end, leaving a quarter or more to the next.
func canRecut(p read.Pair, side int) bool {
	text := [2]string{p.Source, p.Target}[side]
	head, tail, _ := strings.Cut(text, commas[side])
	return 4*min(len(head), len(tail)) >= len(text)
}

// merge makes one sentence of several, so that no stop shows the seam.
func merge(sentences []string, side int) string {
	var joined string
	for _, s := range sentences[:len(sentences)-1] {
		joined += strings.TrimRight(s, "。.！!？?") + commas[side]
	}
	return joined + sentences[len(sentences)-1]
}

// tally counts links that are exactly right.
type tally struct{ right, found, wanted int }

// count adds the links of a document. Links with an empty side count only if withGaps is set.
func (t *tally) count(found, truth []align.Link, withGaps bool) {
	key := func(l align.Link) (spans [2]align.Span, counts bool) {
		counts = true
		for side, span := range [2]align.Span{l.Source, l.Target} {
			if span.Start < span.End {
				spans[side] = span
			} else {
				counts = withGaps
			}
		}
		return spans, counts
	}
	isTrue := map[[2]align.Span]bool{}
	for _, l := range truth {
		if spans, counts := key(l); counts {
			isTrue[spans], t.wanted = true, t.wanted+1
		}
	}
	for _, l := range found {
		spans, counts := key(l)
		if counts {
			t.found++
		}
		if isTrue[spans] {
			t.right++
		}
	}
}

func (t tally) precision() float64 { return float64(t.right) / float64(t.found) }
func (t tally) recall() float64    { return float64(t.right) / float64(t.wanted) }
func (t tally) f1() float64        { return 2 * float64(t.right) / float64(t.found+t.wanted) }
