package align

import (
	"math/rand/v2"
	"slices"
	"testing"

	"chorus/internal/corpus/align"
	"chorus/internal/corpus/read"
)

func TestOnlyExactLinksCount(t *testing.T) {
	build := func(sizes ...[2]int) []align.Link {
		var made trial
		for _, size := range sizes {
			made.add([2][]string{make([]string, size[0]), make([]string, size[1])})
		}
		return made.links
	}
	truth, found := build([2]int{1, 1}, [2]int{2, 1}, [2]int{0, 1}), build([2]int{1, 1}, [2]int{1, 0}, [2]int{1, 1}, [2]int{0, 1})
	var paired, all tally
	paired.count(found, truth, false)
	all.count(found, truth, true)
	if paired != (tally{1, 2, 2}) || all != (tally{2, 4, 3}) {
		t.Errorf("got %+v and %+v", paired, all)
	}
}

func TestDisturbHasItsRates(t *testing.T) {
	var made trial
	made.disturb(slices.Repeat([]read.Pair{{Source: "一二，三四。", Target: "One two, three four."}}, 20000), rand.New(rand.NewPCG(1, 0)))
	var gaps, merges float64
	for _, l := range made.links {
		switch (l.Source.End - l.Source.Start) * (l.Target.End - l.Target.Start) {
		case 0:
			gaps += 1 / float64(len(made.links))
		case 1:
		default:
			merges += 1 / float64(len(made.links))
		}
	}
	if gaps < 0.09 || gaps > 0.11 || merges < 0.115 || merges > 0.135 {
		t.Errorf("%.3f of the links are gaps and %.3f are merges", gaps, merges)
	}
}

func TestTheEditionJudges(t *testing.T) {
	e := &edition{}
	e.add("下雨了。我们回家。", "It rained. We went home.")
	e.add("见第 2 节 “天气”。", "See Section 2, “Weather”.")
	for pair, want := range map[[2]string]verdict{
		{"下雨了。", "It rained (https://example.org)."}: right,
		{"见第 2 节。", "See Section 2."}:                right,
		{"下雨了。", "We went home."}:                    misplaced,
		{"下雨了。", "It rained. We went home."}:         misplaced,
		{"下雨了。", "See Section 2."}:                   wrong,
		{"下雪了。", "It rained."}:                       unknown,
	} {
		if got := e.judge(pair[0], pair[1]); got != want {
			t.Errorf("%q is %q, want %q", pair, got, want)
		}
	}
	if paragraphs, reached, letters := e.recall(); paragraphs != 2 || reached != 1 || letters != 18.0/28 {
		t.Errorf("recall is %d, %g, %g", paragraphs, reached, letters)
	}
}
