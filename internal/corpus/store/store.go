// Package store keeps encoded sentence pairs on disk, and reads any one of them without loading the rest.
//
// A folder of prepared data holds
//
//	manifest.json           the Manifest, the list of shards, and checksums of itself and the vocabularies
//	source.spm, target.spm  the vocabularies
//	train-00000.pairs ...   the training pairs; every shard but the last has shard_pairs of them
//	dev-00000.pairs ...     the development pairs, likewise
//
// A shard of n pairs is, with all numbers little-endian,
//
//	magic    8 bytes    "CHORUSD" and the format version
//	records  n of them  uvarint source length; the source and then the target ids as uvarints; uint32 checksum
//	offsets  n+1 uint64 where each record starts, and where the last ends
//	hash     uint64     XXH3 of all the records, which ties the shard to its entry in the manifest
//
// A record's checksum is the low half of the XXH3 of its other bytes, seeded with the pair's number. So a damaged
// offset that leads to another sound record is noticed too. A pair that is in the same document as the one before it
// has one more id, 0, after its target.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sort"

	"chorus/internal/corpus/vocab"
)

// Pair is a sentence and its translation as ids, with no EOS.
type Pair struct{ Source, Target []int32 }

// Data is an open folder of prepared data.
type Data struct {
	Manifest
	Vocabularies vocab.Pair
	Train, Dev   *Pairs

	weighted []WeightedRange // nil if every pair has weight 1
	members  []member        // the folders that OpenAll joined
}

// Open maps the data in dir into memory. Its time grows with the number of shards, and it reads no pair.
func Open(dir string) (*Data, error) {
	index, err := readIndex(dir)
	if err != nil {
		return nil, err
	}
	vocabularies, err := vocab.ReadPair(dir, index.From, index.To)
	if err != nil {
		return nil, err
	}
	if hashOf(vocabularies.Source.Bytes()) != index.SourceVocabularyHash {
		return nil, damaged(filepath.Join(dir, vocab.SourceFile), "the pairs were cut with another vocabulary")
	}
	if hashOf(vocabularies.Target.Bytes()) != index.TargetVocabularyHash {
		return nil, damaged(filepath.Join(dir, vocab.TargetFile), "the pairs were cut with another vocabulary")
	}
	d := &Data{Manifest: index.Manifest, Vocabularies: vocabularies}
	d.Train = &Pairs{count: index.Pairs, vocabularies: vocabularies}
	d.Dev = &Pairs{count: index.DevPairs, vocabularies: vocabularies}
	if err := errors.Join(d.Train.open(dir, trainName, index.ShardPairs, index.TrainShards), d.Dev.open(dir, devName, index.ShardPairs, index.DevShards)); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Verify reads every pair, and returns the first damage that it finds.
func (d *Data) Verify(ctx context.Context) error {
	if err := d.Train.each(ctx, func(Pair) {}); err != nil {
		return err
	}
	return d.Dev.each(ctx, func(Pair) {})
}

// Orient has the data read with its sides swapped, or as it is stored. Its fingerprint stays.
// No call of At may be under way if that changes anything.
func (d *Data) Orient(reversed bool) {
	if d.Train.reversed == reversed {
		return
	}
	d.Train.reversed, d.Dev.reversed = reversed, reversed
	d.Vocabularies = d.Vocabularies.Reversed()
	d.From, d.To = d.To, d.From
	d.SourceTokens, d.TargetTokens = d.TargetTokens, d.SourceTokens
	d.LongestSource, d.LongestTarget = d.LongestTarget, d.LongestSource
}

// Close unmaps the data. Pairs that At returned stay valid, but no call of At may be under way.
func (d *Data) Close() error { return errors.Join(d.Train.close(), d.Dev.close()) }

// Pairs is a numbered list of pairs on disk.
type Pairs struct {
	count        int64
	shards       []shard
	vocabularies vocab.Pair
	reversed     bool
}

// Len returns the number of pairs.
func (p *Pairs) Len() int64 { return p.count }

// At returns a copy of pair i, whose ids all lie inside the vocabularies. It is safe for concurrent use. Damage gives
// an error that names the file.
func (p *Pairs) At(i int64) (Pair, error) {
	r, err := p.record(i)
	if p.reversed {
		return Pair{r.Target, r.Source}, err
	}
	return r.Pair, err
}

func (p *Pairs) record(i int64) (record, error) {
	if i < 0 || i >= p.count {
		return record{}, fmt.Errorf("there is no pair %d among %d", i, p.count)
	}
	if p.shards == nil {
		return record{}, errors.New("the data is closed")
	}
	s := &p.shards[sort.Search(len(p.shards), func(n int) bool { return p.shards[n].start > i })-1]
	r, ok := s.read(i - s.start)
	if !ok || !fits(r.Pair, p.vocabularies) {
		return record{}, damaged(s.path, fmt.Sprintf("pair %d is not as it was written", s.first+i-s.start))
	}
	return r, nil
}

func (p *Pairs) each(ctx context.Context, visit func(Pair)) error {
	for i := range p.count {
		pair, err := p.At(i)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		visit(pair)
	}
	return nil
}

// DocumentStarts reports whether pair i is the first of its document, as every pair is in data without document ids.
// It costs as much as At, and is true too where At gives an error.
func (p *Pairs) DocumentStarts(i int64) bool {
	r, _ := p.record(i)
	return !r.continues
}

func (p *Pairs) open(dir, name string, shardPairs int64, entries []shardEntry) error {
	if p.count < 0 || shardPairs < 1 || int64(len(entries)) != (p.count+shardPairs-1)/shardPairs {
		return damaged(filepath.Join(dir, ManifestFile), "its shards do not add up to its pairs")
	}
	for i, entry := range entries {
		first := int64(i) * shardPairs
		s, err := openShard(shardPath(dir, name, i), entry, first, min(shardPairs, p.count-first))
		if err != nil {
			return err
		}
		p.shards = append(p.shards, *s)
	}
	return nil
}

func (p *Pairs) close() (err error) {
	for _, s := range p.shards {
		err = errors.Join(err, s.bytes.Unmap())
	}
	p.shards = nil
	return err
}

// fits reports whether every id of a pair is a piece of its vocabulary other than EOS.
func fits(pair Pair, vocabularies vocab.Pair) bool {
	within := func(ids []int32, size int) bool {
		for _, id := range ids {
			if id <= vocab.EOS || int(id) >= size {
				return false
			}
		}
		return true
	}
	return within(pair.Source, vocabularies.Source.Size()) && within(pair.Target, vocabularies.Target.Size())
}

func damaged(path, cause string) error {
	return fmt.Errorf("%s is damaged: %s; restore it from a copy, or delete its folder and prepare the data again", path, cause)
}
