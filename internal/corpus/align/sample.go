package align

import (
	"cmp"
	"slices"
)

const (
	// sampleCells bounds the time and memory of learning. A pair has a cell for each two tokens of its two sides.
	sampleCells = 12 << 20
	// maxExampleCells leaves out long pairs, which cost much and teach little.
	maxExampleCells = 128 * 128
	// exampleOverhead is what a pair costs beside its cells.
	exampleOverhead = 32
)

// example is a source sentence and its translation.
type example [2]sentence

func (e example) cells() int   { return len(e[0].tokens) * len(e[1].tokens) }
func (e example) hash() uint64 { return mix(e[0].hash + 3*e[1].hash) }

func (e example) equals(other example) bool { return e.hash() == other.hash() }

// sample keeps the distinct examples of lowest hash that fit in sampleCells, so their order does not matter.
type sample struct {
	kept   []example
	cost   int
	cutoff uint64 // the lowest hash that did not fit, or 0
}

func (s *sample) add(e example) {
	if e.cells() == 0 || e.cells() > maxExampleCells || e[0].hash == e[1].hash || s.cutoff != 0 && e.hash() >= s.cutoff {
		return
	}
	s.kept, s.cost = append(s.kept, e), s.cost+e.cells()+exampleOverhead
	if s.cost > 2*sampleCells {
		s.examples()
	}
}

// examples cuts the sample to its size and returns it.
func (s *sample) examples() []example {
	slices.SortFunc(s.kept, func(a, b example) int {
		return cmp.Or(cmp.Compare(a.hash(), b.hash()), cmp.Compare(a[0].length, b[0].length), cmp.Compare(a[1].length, b[1].length))
	})
	s.kept, s.cost = slices.CompactFunc(s.kept, example.equals), 0
	for i, e := range s.kept {
		if s.cost+e.cells()+exampleOverhead > sampleCells {
			s.kept, s.cutoff = slices.Delete(s.kept, i, len(s.kept)), e.hash()
			break
		}
		s.cost += e.cells() + exampleOverhead
	}
	return s.kept
}

func anyExample(example) bool { return true }

// surestLinks returns a sample of the small links that have no gap on either hand, among those that keep passes.
func surestLinks(bitexts []*bitext, keep func(example) bool) []example {
	const mostCouples = 3 // of sentences: a free translation has too few links of one to one
	var s sample
	for _, b := range bitexts {
		for k := range b.links() {
			if size := b.size(k); size[0]*size[1] > mostCouples || b.isGap(k-1) || b.isGap(k) || b.isGap(k+1) {
				continue
			}
			sides := b.sides(k)
			if e := (example{joined(sides[0]), joined(sides[1])}); keep(e) {
				s.add(e)
			}
		}
	}
	return s.examples()
}

// joined makes one sentence of several. It has the hash of the first.
func joined(sentences []sentence) sentence {
	s := sentences[0]
	for _, next := range sentences[1:] {
		s.tokens, s.length = slices.Concat(s.tokens, next.tokens), s.length+next.length
	}
	return s
}

// countNew counts the examples that were not there before. Both lists are sorted by hash.
func countNew(examples, before []example) (count int) {
	for _, e := range examples {
		if _, found := slices.BinarySearchFunc(before, e, func(a, b example) int { return cmp.Compare(a.hash(), b.hash()) }); !found {
			count++
		}
	}
	return count
}
