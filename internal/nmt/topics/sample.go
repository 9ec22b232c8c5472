package topics

import (
	"context"
	"slices"

	"chorus/internal/corpus/store"
)

const (
	maxTokens    = 32  // read of either side of a pair
	longDocument = 256 // pairs; a longer document is read in pieces of under twice this
	samplePairs  = 60_000
	sampleCells  = 20 << 20 // see pair
)

// corpus is what the model reads of a store.Pairs.
type corpus interface {
	Len() int64
	At(i int64) (store.Pair, error)
	DocumentStarts(i int64) bool
}

// pair is a sentence pair with what is inferred of it. It has a cell for each target word and each word that could have
// emitted it: a row for each target word, in which the null word follows the source's.
type pair struct {
	source, target []int32
	outcomes       []int32   // by cell: its place in the lexicon
	aligned        []float32 // by cell: q(a)
	topics         []float32 // q(z)
}

func (p *pair) cells() int { return (len(p.source) + 1) * len(p.target) }

// startsPiece reports whether pair i begins a document or a piece of a long one. It looks only a bounded way back.
func startsPiece(pairs corpus, i int64) bool {
	if i == 0 || pairs.DocumentStarts(i) {
		return true
	}
	if i%longDocument != 0 {
		return false
	}
	for j := i - 1; j > i-longDocument; j-- {
		if pairs.DocumentStarts(j) {
			return false
		}
	}
	return true
}

func pieceEnd(pairs corpus, first int64) int64 {
	end := first + 1
	for end < pairs.Len() && !startsPiece(pairs, end) {
		end++
	}
	return end
}

// readDocument cuts both sides of a long pair by the same fraction, so that they still roughly translate each other.
func readDocument(pairs corpus, first, end int64) ([]pair, error) {
	document := make([]pair, end-first)
	for n := range document {
		whole, err := pairs.At(first + int64(n))
		if err != nil {
			return nil, err
		}
		longest := max(len(whole.Source), len(whole.Target), maxTokens)
		cut := func(ids []int32) []int32 { return slices.Clone(ids[:(len(ids)*maxTokens+longest-1)/longest]) }
		document[n] = pair{source: cut(whole.Source), target: cut(whole.Target)}
	}
	return document, nil
}

// drawSample takes documents in a random order, each as likely as any other, until the sample is full.
func drawSample(ctx context.Context, pairs corpus, seed uint64) ([][]pair, error) {
	order := store.NewPermutation(pairs.Len(), seed)
	var documents [][]pair
	var taken, cells int
	for place := int64(0); place < pairs.Len() && taken < samplePairs && cells < sampleCells && ctx.Err() == nil; place++ {
		first := order.At(place)
		if !startsPiece(pairs, first) {
			continue
		}
		document, err := readDocument(pairs, first, pieceEnd(pairs, first))
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
		taken += len(document)
		for n := range document {
			cells += document[n].cells()
		}
	}
	return documents, ctx.Err()
}
