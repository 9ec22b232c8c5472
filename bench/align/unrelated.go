package align

import (
	"fmt"
	"slices"

	"chorus/internal/corpus/read"
)

// measureUnrelated counts the pairs that are kept of texts which translate each other in part, or not at all.
func (b *bench) measureUnrelated(path string) {
	articles := b.readArticles(path)
	pairs := slices.Concat(articles...)
	measure := func(name string, batches [][]trial) {
		var kept tally
		for _, batch := range batches {
			found := b.align(batch...)
			for i, t := range batch {
				kept.count(keptOf(found[i]), t.links, false)
			}
		}
		fmt.Printf("%-46s %2d trials: %3d wrong pairs kept, and %3d of %3d right ones\n", name, len(batches), kept.found-kept.right, kept.right, kept.wanted)
	}
	for _, c := range []struct{ sentences, related int }{{5, 0}, {15, 0}, {50, 0}, {150, 0}, {400, 0}, {150, 75}, {400, 200}} {
		var batches [][]trial
		const maxTrials = 30
		for first := 0; first+c.sentences <= len(pairs) && len(batches) < maxTrials; first += max(c.sentences, len(pairs)/maxTrials) {
			others := slices.Concat(pairs, pairs)[first+len(pairs)/2:]
			batches = append(batches, []trial{partly(pairs[first:first+c.sentences], others[:c.sentences], c.related)})
		}
		measure(fmt.Sprintf("%d sentences, of which %d correspond", c.sentences, c.related), batches)
	}
	folder := make([]trial, len(articles))
	for i, article := range articles {
		if folder[i] = partly(article, article, len(article)); i%3 == 0 {
			folder[i] = partly(article, articles[(i+len(articles)/2)%len(articles)], 0)
		}
	}
	measure("a folder with every third article mismatched", [][]trial{folder})
}

// partly has the sources of pairs. Its first targets are theirs, and the rest are those of others.
func partly(pairs, others []read.Pair, related int) (t trial) {
	for _, p := range pairs[:related] {
		t.add([2][]string{{p.Source}, {p.Target}})
	}
	for _, p := range pairs[related:] {
		t.add([2][]string{{p.Source}, nil})
	}
	for _, p := range others[related:] {
		t.add([2][]string{nil, {p.Target}})
	}
	return t
}
