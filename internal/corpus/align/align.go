// Package align finds the sentence pairs in documents that translate each other, and scores pairs.
//
// Each link between a few sentences of either side has evidence from their lengths and from a lexicon, which is learnt
// from given pairs and from the documents' own surest links. Dynamic programming finds the best chain of links inside
// a band, first for paragraphs and then for sentences. No result depends on the number of threads.
package align

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// rounds is how often documents are aligned. The lexicon is learnt anew between two rounds.
const rounds = 4

// Span is the sentences from Start up to End, counted from 0.
type Span struct{ Start, End int }

// Link joins sentences that translate each other. If a span is empty, the other has one sentence and the score is 0.
type Link struct {
	Source, Target Span
	Score          float64
	// Supported is whether the passage around a pair shows that it is a translation.
	Supported bool
}

// Aligner aligns documents, a batch at a time. Its zero value knows no words yet.
type Aligner struct {
	given   sample
	earlier []example // from the batch before
	lexicon *lexicon  // the newest
}

// Teach adds a known translation. A bounded sample of all those given is kept.
func (a *Aligner) Teach(source, target string) {
	a.given.add(example{analyse(source), analyse(target)})
	a.lexicon = nil
}

// Align returns the links of each document, which is a source and a target text. They cover every sentence once, in
// order. The documents of a batch learn from each other, and from the batch before.
func (a *Aligner) Align(ctx context.Context, documents [][2]Text) ([][]Link, error) {
	bitexts := make([]*bitext, len(documents))
	for i, texts := range documents {
		bitexts[i] = newBitext(texts)
	}
	if err := a.refine(ctx, bitexts); err != nil {
		return nil, err
	}
	links := make([][]Link, len(bitexts))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, b := range bitexts {
		links[i] = make([]Link, len(b.path)-1)
		for first := 0; first < len(links[i]); first += tileRows {
			group.Go(func() error {
				for k := first; k < min(first+tileRows, len(links[i])); k++ {
					links[i][k] = b.link(a.lexicon, b.path[k], b.path[k+1])
				}
				return ctx.Err()
			})
		}
	}
	err := group.Wait()
	for _, own := range links {
		for k, unrelated := range inUnrelatedPassage(own) {
			own[k].Supported = !unrelated && own[k].Score > 0
		}
	}
	return links, err
}

func (b *bitext) link(l *lexicon, from, to point) Link {
	link := Link{Source: Span{from[0], to[0]}, Target: Span{from[1], to[1]}}
	if from[0] < to[0] && from[1] < to[1] {
		link.Score = l.score(b.sentences[0][from[0]:to[0]], b.sentences[1][from[1]:to[1]])
	}
	return link
}

// refine aligns and learns in turn.
func (a *Aligner) refine(ctx context.Context, bitexts []*bitext) (err error) {
	var own sample
	for round := range rounds {
		if round > 0 || a.lexicon == nil {
			if a.lexicon, err = a.learn(ctx, own.examples()); err != nil {
				return err
			}
		}
		if err := alignAll(ctx, a.lexicon, bitexts); err != nil {
			return err
		}
		before := own.examples()
		own = sample{}
		for _, b := range bitexts {
			b.teach(&own)
		}
		if slices.EqualFunc(before, own.examples(), example.equals) {
			break // there is nothing new to learn
		}
	}
	a.earlier = own.examples()
	return nil
}

// learn adds the given pairs to a batch's own, and as many of the batch before as there is room for.
func (a *Aligner) learn(ctx context.Context, own []example) (*lexicon, error) {
	const enough = 30 // pairs, for the documents to have their own ratio of lengths
	var documents sample
	for _, e := range slices.Concat(own, a.earlier) {
		documents.add(e)
	}
	l, err := learn(ctx, slices.Concat(a.given.examples(), documents.examples()))
	if err == nil && len(own) >= enough {
		l.logRatio = medianLogRatio(own)
	}
	return l, err
}

// alignAll gives each document threads by its share of the sentences.
func alignAll(ctx context.Context, l *lexicon, bitexts []*bitext) error {
	threads, sentences := runtime.GOMAXPROCS(0), 1
	for _, b := range bitexts {
		sentences += len(b.sentences[0])
	}
	var group errgroup.Group
	group.SetLimit(threads)
	for _, b := range bitexts {
		group.Go(func() error { return b.align(ctx, l, 1+threads*len(b.sentences[0])/sentences) })
	}
	return group.Wait()
}
