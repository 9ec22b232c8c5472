package align

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func countSupported(links []Link) (n int) {
	for _, l := range links {
		if l.Supported {
			n++
		}
	}
	return n
}

// The lexicon is learnt from the document's own guesses, so it must not be their judge.
func TestShortUnrelatedTextsHaveNoSupport(t *testing.T) {
	for seed := range uint64(3) {
		for _, sentences := range []int{40, 150} {
			words := newToy(20 + seed)
			texts := new(book).addRun(words, point{1, 0}, sentences).addRun(words, point{0, 1}, sentences).texts
			if n := countSupported(mustAlign(t, &Aligner{}, texts)); n > 0 {
				t.Errorf("seed %d: %d unrelated sentences gave %d pairs", seed, sentences, n)
			}
			texts = new(book).addRun(words, point{1, 1}, sentences).texts
			if n := countSupported(mustAlign(t, &Aligner{}, texts)); n != sentences {
				t.Errorf("seed %d: %d translated sentences gave %d pairs", seed, sentences, n)
			}
		}
	}
}

func TestACopyOfADocumentDoesNotVouchForIt(t *testing.T) {
	words := newToy(23)
	texts := new(book).addRun(words, point{1, 0}, 80).addRun(words, point{0, 1}, 80).texts
	links, err := new(Aligner).Align(t.Context(), [][2]Text{texts, texts})
	if n := countSupported(slices.Concat(links...)); err != nil || n > 0 {
		t.Errorf("%d pairs: %v", n, err)
	}
}

// freeBook is a wordy translation, which often makes several sentences of one and has most of its words from elsewhere.
func freeBook(seed uint64) *book {
	b, words := &book{}, newToy(seed)
	for range 200 {
		b.add(words, point{1, []int{1, 1, 1, 2, 2, 3}[words.IntN(6)]})
	}
	for i, s := range b.texts[1].Sentences {
		own := strings.Fields(s)
		for n := range own {
			_, other := words.pair()
			others := strings.Fields(strings.ToLower(other))
			if words.IntN(5) < 2 {
				own[n] = others[1]
			}
			if words.IntN(5) > 0 {
				own[n] += " " + others[2]
			}
		}
		b.texts[1].Sentences[i] = strings.Join(own, " ")
	}
	return b
}

func TestAFreeTranslationIsAlignedAndKept(t *testing.T) {
	for name, a := range map[string]*Aligner{"no lexicon": {}, "a literal lexicon": taught(20000)} {
		b := freeBook(24)
		kept := slices.DeleteFunc(mustAlign(t, a, b.texts), func(l Link) bool { return !l.Supported || l.Score < DefaultMinScore })
		if recall := b.recall(kept); recall < 0.9 {
			t.Errorf("with %s, recall is %.3f", name, recall)
		}
	}
}

func TestPassagesHaveTheGreatestEvidence(t *testing.T) {
	total := func(evidence []float64, inside func(k int) bool) (sum float64) {
		for k, e := range evidence {
			if inside(k) {
				sum += e
			}
			if k == 0 && inside(k) {
				sum += presumption
			} else if k > 0 && inside(k) != inside(k-1) {
				sum -= passageCost
			}
		}
		return sum
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		evidence := make([]float64, random.IntN(9))
		for k := range evidence {
			evidence[k] = float64(random.IntN(61) - 30)
		}
		found := translatedPassages(evidence)
		best := total(evidence, func(k int) bool { return found[k] })
		for set := range 1 << len(evidence) {
			if total(evidence, func(k int) bool { return set>>k&1 == 1 }) > best {
				t.Fatalf("%v: %b beats %v", evidence, set, found)
			}
		}
	}
}
