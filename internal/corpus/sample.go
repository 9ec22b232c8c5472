package corpus

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/read"
)

const (
	// sampleBytes bounds the sample: about 350,000 short pairs, or 130,000 of news.
	sampleBytes = 48 << 20
	// pairOverhead is roughly what a sampled pair costs beyond its text.
	pairOverhead = 64

	// sampleName is a tape of blocks with every pair that has entered the sample. Adding them again restores it.
	sampleName = "sample"
)

// pairHash identifies a pair's text. With the seed 0 it finds duplicates and parts, and with the user's it samples.
type pairHash = xxh3.Uint128

func hashPair(pair read.Pair, seed uint64) pairHash {
	var room [512]byte
	return xxh3.Hash128Seed(append(append(append(room[:0], pair.Source...), '\n'), pair.Target...), seed)
}

// sampled is a source, an LF and the target.
type sampled string

func (s sampled) pair() read.Pair {
	source, target, _ := strings.Cut(string(s), "\n")
	return read.Pair{Source: source, Target: target}
}

func (s sampled) cost() int { return len(s) + pairOverhead }

// sample keeps the distinct pairs with the smallest hashes: a uniform sample, however often a pair is repeated.
type sample struct {
	pairs         map[pairHash]sampled
	limit         uint64 // on the high half of a hash
	bytes, budget int
	heldOut       int // pairs that must fit, whatever the budget
}

func newSample(budget, heldOut int) *sample {
	return &sample{pairs: map[pairHash]sampled{}, limit: math.MaxUint64, budget: budget, heldOut: heldOut}
}

// add reports whether the pair entered the sample.
func (s *sample) add(pair read.Pair, hash pairHash) bool {
	if hash.Hi > s.limit || s.pairs[hash] != "" {
		return false
	}
	text := sampled(pair.Source + "\n" + pair.Target)
	s.pairs[hash], s.bytes = text, s.bytes+text.cost()
	for s.bytes > s.budget && len(s.pairs)/4 > s.heldOut {
		s.limit -= s.limit / 4
		// Deleting in place would leave a map that only grows.
		kept := make(map[pairHash]sampled, len(s.pairs))
		for hash, text := range s.pairs {
			if hash.Hi <= s.limit {
				kept[hash] = text
			} else {
				s.bytes -= text.cost()
			}
		}
		s.pairs = kept
	}
	return true
}

func (s *sample) restore(t *tape, seed uint64) error {
	return eachBlock(t.reader(0), t.path, func(b block) error {
		rows, err := b.rows()
		for _, r := range rows {
			s.add(r.Pair, hashPair(r.Pair, seed))
		}
		return err
	})
}

// distinct returns the number of distinct pairs that were added: exact while all fit, and then an estimate.
func (s *sample) distinct() int64 {
	return int64(float64(len(s.pairs)) * (math.MaxUint64 / float64(s.limit)))
}

// shuffled returns the sample in the order of its hashes.
func (s *sample) shuffled() []sampled {
	hashes := slices.AppendSeq(make([]pairHash, 0, len(s.pairs)), maps.Keys(s.pairs))
	slices.SortFunc(hashes, func(a, b pairHash) int { return cmp.Or(cmp.Compare(a.Hi, b.Hi), cmp.Compare(a.Lo, b.Lo)) })
	pairs := make([]sampled, len(hashes))
	for i, hash := range hashes {
		pairs[i] = s.pairs[hash]
	}
	return pairs
}
