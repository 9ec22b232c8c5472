package routing

import (
	"math"
	"sort"

	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

func init() {
	register(settings.Topic, func(c Corpus) Strategy {
		if c.Topics == nil { // a fine-tuning has none
			return c.Order
		}
		return topic{c.Order, c.Topics}
	})
}

// Topics are a corpus's labels, as run.TopicLabels stores them.
type Topics interface {
	// Size and Pair list the pairs of a topic, in rising order.
	Size(z int) int64
	Pair(z int, i int64) int64
	Label(pair int64) int
	DevLabel(pair int64) int
	// Err reports damage that the others have met.
	Err() error
}

// topic gives each component the pairs of one topic, which a topic model found before the run.
type topic struct {
	Order
	labels Topics
}

func (t topic) Pairs(_ int64, cursors []int64) (indexes []int64, _ error) {
	for z, cursor := range cursors {
		part := t.part(z)
		for i := 0; i < t.Batch && cursor != Finished; i++ {
			r, place := t.draw(part, cursor*int64(t.Batch)+int64(i), run.KeyPartEpoch, int64(z))
			indexes = append(indexes, t.labels.Pair(z, part[r].First+place))
		}
	}
	return indexes, t.labels.Err()
}

// part divides a topic's list of pairs by weight.
func (t topic) part(z int) []store.WeightedRange {
	size := t.labels.Size(z)
	if len(t.Ranges) == 1 {
		return []store.WeightedRange{{Pairs: size, Weight: t.Ranges[0].Weight}}
	}
	before := func(pair int64) int64 {
		return int64(sort.Search(int(size), func(i int) bool { return t.labels.Pair(z, int64(i)) >= pair }))
	}
	ranges := make([]store.WeightedRange, len(t.Ranges))
	for i, r := range t.Ranges {
		first := before(r.First)
		ranges[i] = store.WeightedRange{First: first, Pairs: before(r.First+r.Pairs) - first, Weight: r.Weight}
	}
	return ranges
}

// StepsFor waits for the largest topic.
func (t topic) StepsFor(epochs float64) int64 {
	if steps := t.Order.StepsFor(epochs); steps <= t.SharedSteps {
		return steps
	}
	var longest int64
	for z := range t.Components {
		longest = max(longest, t.PartSteps(z, epochs))
	}
	return t.SharedSteps + longest
}

func (t topic) PartEpochs(z int, cursor int64) float64 {
	return t.Epochs(t.SharedSteps) + float64(cursor)*float64(t.Batch)/float64(store.Places(t.part(z)))
}

func (t topic) PartSteps(z int, epochs float64) int64 {
	return int64(math.Ceil((epochs - t.Epochs(t.SharedSteps)) * float64(store.Places(t.part(z))) / float64(t.Batch)))
}

func (t topic) Sample(pairs int, seed uint64) run.Assignments {
	last := t.Ranges[len(t.Ranges)-1]
	all := last.First + last.Pairs
	order, n := store.NewPermutation(all, seed), min(int64(pairs), all)
	sample := run.Assignments{Pairs: make([]int64, n), Shares: make([]float32, n*int64(t.Components))}
	for i := range sample.Pairs {
		sample.Pairs[i] = order.At(int64(i))
		sample.Of(i)[t.labels.Label(sample.Pairs[i])] = 1
	}
	return sample
}

func (t topic) Labels(dev Evidence) (labels []int32) {
	for _, pair := range dev.Pairs {
		labels = append(labels, int32(t.labels.DevLabel(pair.Index)))
	}
	return labels
}
