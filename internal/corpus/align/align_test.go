package align

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"

	"chorus/internal/corpus/read"
)

func taught(pairs int) *Aligner {
	a, t := &Aligner{}, newToy(99)
	for range pairs {
		a.Teach(t.pair())
	}
	return a
}

func mustAlign(t *testing.T, a *Aligner, texts [2]Text) []Link {
	t.Helper()
	links, err := a.Align(t.Context(), [][2]Text{texts})
	if err != nil {
		t.Fatal(err)
	}
	var at point
	for _, l := range links[0] {
		if (point{l.Source.Start, l.Target.Start}) != at || !(0 <= l.Score && l.Score <= 1) {
			t.Fatalf("%+v follows %v", l, at)
		}
		at = point{l.Source.End, l.Target.End}
	}
	if at != (point{len(texts[0].Sentences), len(texts[1].Sentences)}) {
		t.Fatalf("the links end at %v", at)
	}
	return links[0]
}

func TestFindsEveryShape(t *testing.T) {
	b, words := &book{}, newToy(1)
	sizes := []point{{1, 0}, {0, 1}, {1, 2}, {2, 1}, {1, 3}, {3, 1}, {1, 4}, {4, 1}}
	for _, size := range sizes {
		b.addRun(words, point{1, 1}, 5).add(words, size)
	}
	// In a link of two to two, the translator has ended the first sentence elsewhere.
	b.addRun(words, point{1, 1}, 5).add(words, point{2, 2})
	source, target := words.pair()
	for range 2 {
		more, translation := words.pair()
		source, target = source+more, target+translation
	}
	b.texts[0].Sentences[len(b.texts[0].Sentences)-2] += source
	b.texts[1].Sentences[len(b.texts[1].Sentences)-1] += target
	b.addRun(words, point{1, 1}, 5)

	found := mustAlign(t, taught(3000), b.texts)
	if !slices.EqualFunc(found, b.links, func(x, y Link) bool { return x.Source == y.Source && x.Target == y.Target }) {
		t.Errorf("found %v\nwant %v", found, b.links)
	}
}

func TestAMissingChapterIsPassedOverWithNoLexicon(t *testing.T) {
	for _, gap := range []point{{1, 0}, {0, 1}} {
		for _, before := range []int{0, 300} {
			words := newToy(2)
			b := new(book).addRun(words, point{1, 1}, before).addRun(words, gap, 400).addRun(words, point{1, 1}, 600-before)
			if recall := b.recall(mustAlign(t, &Aligner{}, b.texts)); recall < 0.97 {
				t.Errorf("with 400 links of %v after %d, recall is %.3f", gap, before, recall)
			}
		}
	}
}

func TestEachSideMayLackAChapter(t *testing.T) {
	b, words := &book{}, newToy(3)
	for _, gap := range []point{{1, 0}, {0, 1}} {
		b.addRun(words, point{1, 1}, 300).addRun(words, gap, 300)
	}
	if recall := b.addRun(words, point{1, 1}, 300).recall(mustAlign(t, &Aligner{}, b.texts)); recall < 0.97 {
		t.Errorf("recall is %.3f", recall)
	}
}

func TestSidesMayCutParagraphsDifferently(t *testing.T) {
	for _, every := range [][2]int{{1, 40}, {7, 3}, {400, 2}, {5, 5}} {
		b := new(book).addRun(newToy(4), point{1, 1}, 400)
		for side := range 2 {
			for first := 0; first < 400; first += every[side] {
				b.texts[side].Paragraphs = append(b.texts[side].Paragraphs, first)
			}
		}
		if recall := b.recall(mustAlign(t, &Aligner{}, b.texts)); recall < 0.98 {
			t.Errorf("with paragraphs of %v sentences, recall is %.3f", every, recall)
		}
	}
}

func mustLearn(t *testing.T, a *Aligner) *lexicon {
	t.Helper()
	l, err := a.learn(t.Context(), nil, anyExample)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestTheBandWidensToFollowThePath(t *testing.T) {
	words, l := newToy(5), mustLearn(t, taught(2000))
	b := new(book).addRun(words, point{1, 1}, 30)
	for _, size := range []point{{1, 2}, {2, 1}} {
		b.addRun(words, size, 60)
	}
	text := newBitext(b.texts)
	text.style = literalStyle(l.logRatio)
	s := search{lexicon: l, style: text.style, threads: 1, units: text.units(l)}
	var diagonal []point
	for i := range 211 {
		diagonal = append(diagonal, point{i, i})
	}
	path, err := s.bestPath(t.Context(), bandAround(diagonal, firstRadius))
	if err != nil || !slices.Contains(path, point{90, 150}) {
		t.Errorf("the path misses its turn, 60 off the diagonal: %v, %v", path, err)
	}
}

// A book of 2,000 pages has some 60,000 sentences. A cell is a bounded amount of both time and memory.
func TestWorkGrowsLinearly(t *testing.T) {
	l := mustLearn(t, taught(2000))
	for _, sentences := range []int{3000, 60000} {
		words := newToy(6)
		b := new(book).addRun(words, point{1, 1}, sentences/2).addRun(words, point{1, 0}, sentences/10).addRun(words, point{1, 1}, sentences*2/5)
		text := newBitext(b.texts)
		text.style = literalStyle(l.logRatio)
		if err := text.align(t.Context(), l, 2); err != nil {
			t.Fatal(err)
		}
		var found []Link
		for k, to := range text.path[1:] {
			found = append(found, Link{Source: Span{text.path[k][0], to[0]}, Target: Span{text.path[k][1], to[1]}})
		}
		t.Logf("%d sentences: %d cells each", sentences, text.cells/sentences)
		if recall := b.recall(found); text.cells > 100*sentences || recall < 0.98 {
			t.Errorf("%d sentences took %d cells each, with recall %.3f", sentences, text.cells/sentences, recall)
		}
	}
}

func TestABandWithNoAnchorsIsLinearToo(t *testing.T) {
	for _, end := range []point{{50000, 30000}, {30000, 50000}, {3, 50000}, {50000, 3}} {
		var offsets [2][]float64
		for side := range 2 {
			for i := range end[side] + 1 {
				offsets[side] = append(offsets[side], float64(i))
			}
		}
		b, cells := bandBetween([]point{{}, end}, offsets, firstRadius), 0
		for i := range b.low {
			cells += b.high[i] - b.low[i] + 1
		}
		if limit := 3 * maxReach * (end[0] + end[1]); cells > limit {
			t.Errorf("a table of %v has %d cells in its band, over %d", end, cells, limit)
		}
	}
}

func TestAnyTwoTextsAreCoveredAlikeOnAnyThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	words := newToy(7)
	for _, size := range []point{{0, 0}, {0, 3}, {3, 0}, {1, 1}, {1, 300}, {300, 2}, {400, 330}} {
		b := new(book).addRun(words, point{1, 0}, size[0]).addRun(words, point{0, 1}, size[1])
		runtime.GOMAXPROCS(1)
		one := mustAlign(t, &Aligner{}, b.texts)
		runtime.GOMAXPROCS(3)
		if !slices.Equal(one, mustAlign(t, &Aligner{}, b.texts)) {
			t.Errorf("%v sentences: three threads differ from one", size)
		}
	}
}

func TestAlignStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := new(Aligner).Align(ctx, [][2]Text{new(book).addRun(newToy(8), point{1, 1}, 9).texts}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAMismatchGainsNothingFromBeingInTheSample(t *testing.T) {
	words := newToy(9)
	pairs := make([]read.Pair, 4000)
	for i := range pairs {
		if pairs[i].Source, pairs[i].Target = words.pair(); i%4 == 0 {
			_, pairs[i].Target = words.pair()
		}
	}
	scorer, err := NewScorer(t.Context(), pairs[:2000], "zh", "en")
	if err != nil {
		t.Fatal(err)
	}
	var mismatched, translated [2]float64 // mean scores, inside the sample and outside
	for i, p := range pairs {
		if score := scorer.Score(p.Source, p.Target); i%4 == 0 {
			mismatched[i/2000] += score / 500
		} else {
			translated[i/2000] += score / 1500
		}
	}
	if mismatched[0] > mismatched[1]+0.02 || mismatched[0] > 0.3 || min(translated[0], translated[1]) < 0.8 {
		t.Errorf("mismatches score %.3f and translations %.3f", mismatched, translated)
	}
}

func TestTheSampleIsBoundedAndIgnoresOrder(t *testing.T) {
	var forward, backward sample
	tokens := make([]token, 100)
	const count = 5000
	for i := range uint64(count) {
		forward.add(example{{tokens: tokens, hash: i + 1}, {tokens: tokens}})
		backward.add(example{{tokens: tokens, hash: count - i}, {tokens: tokens}})
	}
	if kept := forward.examples(); len(kept) != sampleCells/(100*100+exampleOverhead) || !slices.EqualFunc(kept, backward.examples(), example.equals) {
		t.Errorf("kept %d and %d", len(kept), len(backward.examples()))
	}
}

func TestUnrelatedTextsAreToldFromAnAbridgement(t *testing.T) {
	words, a := newToy(10), taught(2000)
	unrelated := new(book).addRun(words, point{1, 0}, 100).addRun(words, point{0, 1}, 100)
	abridged := new(book).addRun(words, point{1, 0}, 100).addRun(words, point{1, 1}, 100)
	if x, y := seemUnrelated(mustAlign(t, a, unrelated.texts)), seemUnrelated(mustAlign(t, a, abridged.texts)); !x || y {
		t.Errorf("got %v and %v", x, y)
	}
}
