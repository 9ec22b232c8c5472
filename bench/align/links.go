package align

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"

	"chorus/bench/must"
	"chorus/internal/corpus/align"
	"chorus/internal/corpus/read"
)

// setting is a way to put articles before the aligner, as batches of documents.
type setting struct {
	name    string
	arrange func(articles [][]read.Pair, random *rand.Rand) [][]trial
}

var settings = []setting{
	{"a folder of articles", func(articles [][]read.Pair, random *rand.Rand) [][]trial {
		return [][]trial{separate(articles, random)}
	}},
	{"all in one document", func(articles [][]read.Pair, random *rand.Rand) [][]trial {
		return [][]trial{{joined(articles, random, func(int) bool { return false })}}
	}},
	{"one document, a quarter of the target missing", func(articles [][]read.Pair, random *rand.Rand) [][]trial {
		first := random.IntN(len(articles) * 3 / 4)
		return [][]trial{{joined(articles, random, func(n int) bool { return first <= n && n < first+len(articles)/4 })}}
	}},
	{"each article alone", func(articles [][]read.Pair, random *rand.Rand) [][]trial {
		return slices.Collect(slices.Chunk(separate(articles, random), 1))
	}},
}

func separate(articles [][]read.Pair, random *rand.Rand) []trial {
	trials := make([]trial, len(articles))
	for i, article := range articles {
		trials[i].disturb(article, random)
	}
	return trials
}

func joined(articles [][]read.Pair, random *rand.Rand, untranslated func(article int) bool) (t trial) {
	for n, article := range articles {
		if !untranslated(n) {
			t.disturb(article, random)
			continue
		}
		for _, p := range article {
			t.add([2][]string{{p.Source}})
		}
	}
	return t
}

func (b *bench) measureLinks(path string) {
	only, articles := must.Get(regexp.Compile(b.only)), b.readArticles(path)
	fmt.Printf("%d articles, %d pairs in the lexicon\n", len(articles), len(b.lexicon))
	for _, s := range settings {
		if !only.MatchString(s.name) {
			continue
		}
		var paired, all, passing tally
		least := 1.0
		for seed := b.seed; seed < b.seed+b.seeds; seed++ {
			var own tally
			for _, batch := range s.arrange(articles, rand.New(rand.NewPCG(seed, 0))) {
				found := b.align(batch...)
				for i, t := range batch {
					own.count(found[i], t.links, false)
					paired.count(found[i], t.links, false)
					all.count(found[i], t.links, true)
					passing.count(keptOf(found[i]), t.links, false)
				}
			}
			least = min(least, own.f1())
		}
		fmt.Printf("%-46s P %.3f  R %.3f  F1 %.3f (least %.3f)  with gaps F1 %.3f  kept by default P %.3f  R %.3f\n",
			s.name, paired.precision(), paired.recall(), paired.f1(), least, all.f1(), passing.precision(), passing.recall())
	}
}

// readArticles returns every other article of a file whose third column names them.
func (b *bench) readArticles(path string) (articles [][]read.Pair) {
	pairs, _, err := read.Pairs(b.Context, read.Input{Files: []string{path}, From: from, To: to, DocumentColumn: "3"})
	must.Do(err)
	for number := 0; len(pairs) > 0; number++ {
		end := slices.IndexFunc(pairs, func(p read.Pair) bool { return p.Document != pairs[0].Document })
		if end < 0 {
			end = len(pairs)
		}
		if number%2 == b.half {
			articles = append(articles, pairs[:end])
		}
		pairs = pairs[end:]
	}
	return articles
}

func (b *bench) align(batch ...trial) [][]align.Link {
	var aligner align.Aligner
	for _, p := range b.lexicon {
		aligner.Teach(p.Source, p.Target)
	}
	var documents [][2]align.Text
	for _, t := range batch {
		documents = append(documents, t.texts)
	}
	return must.Get(aligner.Align(b.Context, documents))
}

// keptOf returns the pairs that align writes by default, before the rules that it shares with prepare.
func keptOf(links []align.Link) []align.Link {
	return slices.DeleteFunc(slices.Clone(links), func(l align.Link) bool { return !l.Supported || l.Score < align.DefaultMinScore })
}
