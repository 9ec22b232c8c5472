package replay

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
)

// What a hash is of.
const (
	sourceSeed = iota
	targetSeed
	bigramSeed
)

// An overlap knows the sentences of the new data and the excluded ones, and the bigrams of the
// new sources. It is a Bloom filter, whose rare mistake only costs an old pair.
type overlap []uint64

func newOverlap(ctx context.Context, data *store.Data, excluded []store.Pair) (overlap, error) {
	const leastWords, mostWords = 1 << 18, 1 << 26
	o := make(overlap, min(max(data.SourceTokens+data.TargetTokens, leastWords), mostWords))
	for _, pairs := range []*store.Pairs{data.Train, data.Dev} {
		for i := range pairs.Len() {
			pair, err := pairs.At(i)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			if o.add(sides(pair)); pairs == data.Train {
				o.add(bigrams(pair.Source))
			}
		}
	}
	for _, pair := range excluded {
		o.add(sides(pair))
	}
	return o, nil
}

func (o overlap) add(hashes []uint64) {
	for _, hash := range hashes {
		o[hash/64%uint64(len(o))] |= 1 << (hash % 64)
	}
}

func (o overlap) has(hash uint64) bool { return o[hash/64%uint64(len(o))]&(1<<(hash%64)) != 0 }

func (o overlap) sharesASide(pair store.Pair) bool { return slices.ContainsFunc(sides(pair), o.has) }

// covers reports whether the new sources have every bigram of a source. Such an old pair could
// only repeat the new data or contradict it.
func (o overlap) covers(source []int32) bool {
	return len(source) > 0 && !slices.ContainsFunc(bigrams(source), func(hash uint64) bool { return !o.has(hash) })
}

// sides leaves out the empty source of monolingual text.
func sides(pair store.Pair) []uint64 {
	hashes := []uint64{hashOf(pair.Target, targetSeed)}
	if len(pair.Source) > 0 {
		hashes = append(hashes, hashOf(pair.Source, sourceSeed))
	}
	return hashes
}

// bigrams count a sentence's two ends as tokens.
func bigrams(ids []int32) (hashes []uint64) {
	ids = slices.Concat([]int32{vocab.EOS}, ids, []int32{vocab.EOS})
	for i := range len(ids) - 1 {
		hashes = append(hashes, hashOf(ids[i:i+2], bigramSeed))
	}
	return hashes
}

func hashOf(ids []int32, seed uint64) uint64 {
	bytes, _ := binary.Append(nil, binary.LittleEndian, ids) // ids have a fixed size
	return xxh3.HashSeed(bytes, seed)
}
