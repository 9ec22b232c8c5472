// Package align finds the sentence pairs in documents that translate each other, and scores pairs.
//
// Each link between a few sentences of either side has evidence from their lengths and from a lexicon, which is learnt
// from given pairs and from the documents' own surest links. Dynamic programming finds the best chain of links inside
// a band, first for paragraphs and then for sentences. The links are then judged by lexicons that have not seen them.
// No result depends on the number of threads.
package align

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"chorus/internal/corpus/read"
)

// Documents are aligned up to maxRounds times, until no more than settledShare of the surest links are new. The lexicon
// is learnt anew between two rounds.
const maxRounds, settledShare = 8, 0.01

// Span is the sentences from Start up to End, counted from 0.
type Span struct{ Start, End int }

// Link joins sentences that translate each other. If a span is empty, the other has one sentence and the score is 0.
type Link struct {
	Source, Target Span
	Score          float64
	// Supported is whether the link is a pair in a passage that the evidence shows to be a translation.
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
	own, err := a.refine(ctx, bitexts)
	if err != nil {
		return nil, err
	}
	links, err := a.judge(ctx, bitexts)
	a.earlier = own
	return links, err
}

// refine aligns and learns in turn, and returns the surest links.
func (a *Aligner) refine(ctx context.Context, bitexts []*bitext) (own []example, err error) {
	if a.lexicon == nil {
		if a.lexicon, err = a.learn(ctx, nil, anyExample); err != nil {
			return nil, err
		}
	}
	if err := alignFirst(ctx, a.lexicon, bitexts); err != nil {
		return nil, err
	}
	for round := 1; ; round++ {
		before := own
		own = surestLinks(bitexts, anyExample)
		if round == maxRounds || float64(countNew(own, before)) <= settledShare*float64(len(own)) {
			return own, nil
		}
		if a.lexicon, err = a.learn(ctx, own, anyExample); err != nil {
			return nil, err
		}
		fitStyles(a.lexicon, bitexts)
		if err := alignAll(ctx, a.lexicon, bitexts); err != nil {
			return nil, err
		}
	}
}

// learn adds the given pairs to a batch's own, and as many of the batch before as keep passes and there is room for.
func (a *Aligner) learn(ctx context.Context, own []example, keep func(example) bool) (*lexicon, error) {
	const enough = 30 // pairs, for the documents to have their own ratio of lengths
	var documents sample
	for _, e := range slices.Concat(own, a.earlier) {
		if keep(e) {
			documents.add(e)
		}
	}
	l, err := learn(ctx, slices.Concat(a.given.examples(), documents.examples()))
	if err == nil && len(own) >= enough {
		l.logRatio = medianLogRatio(own)
	}
	return l, err
}

// alignFirst tries each document as a literal translation and as a free one. Later rounds stay near where they start,
// and a side may be the longer because it is wordy or because the other lacks a chapter.
func alignFirst(ctx context.Context, l *lexicon, bitexts []*bitext) error {
	const freeCost = 20 // the evidence against a free translation
	free := make([]*bitext, len(bitexts))
	for i, b := range bitexts {
		b.style = literalStyle(l.logRatio)
		free[i] = &bitext{sentences: b.sentences, paragraphs: b.paragraphs, style: b.freeStyle()}
	}
	for _, trial := range [][]*bitext{bitexts, free} {
		if err := alignAll(ctx, l, trial); err != nil {
			return err
		}
	}
	for i, b := range bitexts {
		if free[i].evidence-freeCost > b.evidence {
			*b = *free[i]
		}
	}
	return nil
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

// Scorer tells translations from pairs that are none.
type Scorer struct{ lexicon *lexicon }

// NewScorer learns from pairs, of which some may be wrong. It uses a bounded share of a large sample, whatever its
// order. Text is cut by its script, so the two languages' tags do not change the result.
func NewScorer(ctx context.Context, pairs []read.Pair, _, _ string) (*Scorer, error) {
	var a Aligner
	for _, p := range pairs {
		a.Teach(p.Source, p.Target)
	}
	l, err := learn(ctx, a.given.examples())
	if err != nil {
		return nil, err
	}
	return &Scorer{l}, nil
}

// Score is from 0 to 1, and is one half where a translation and a mismatch are equally likely. A pair gains nothing
// from having been in the sample. Score may be called concurrently.
func (s *Scorer) Score(source, target string) float64 {
	const topicShare = 0.35
	return s.lexicon.score([2][]sentence{{analyse(source)}, {analyse(target)}}, literalStyle(s.lexicon.logRatio), topicShare)
}
