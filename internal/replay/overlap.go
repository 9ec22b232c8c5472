package replay

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/store"
)

// What a hash is of.
const (
	sourceSeed = iota
	targetSeed
)

// An overlap knows the sentences of the new data.
// It is a Bloom filter, whose rare mistake only costs an old pair.
type overlap []uint64

func newOverlap(ctx context.Context, data *store.Data) (overlap, error) {
	const leastWords, mostWords = 1 << 18, 1 << 26
	o := make(overlap, min(max(4*data.Pairs, leastWords), mostWords))
	for _, pairs := range []*store.Pairs{data.Train, data.Dev} {
		for i := range pairs.Len() {
			pair, err := pairs.At(i)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return nil, err
			}
			o.add(sides(pair))
		}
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

// sides leaves out the empty source of monolingual text.
func sides(pair store.Pair) []uint64 {
	hashes := []uint64{hashOf(pair.Target, targetSeed)}
	if len(pair.Source) > 0 {
		hashes = append(hashes, hashOf(pair.Source, sourceSeed))
	}
	return hashes
}

func hashOf(ids []int32, seed uint64) uint64 {
	bytes, _ := binary.Append(nil, binary.LittleEndian, ids) // ids have a fixed size
	return xxh3.HashSeed(bytes, seed)
}
