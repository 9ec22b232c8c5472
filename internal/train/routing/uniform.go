package routing

import (
	"slices"

	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

func init() {
	register(settings.Uniform, func(c Corpus) Strategy {
		if c.Everyone {
			return c.Order
		}
		return uniform{c.Order}
	})
}

// uniform gives each component a fixed random Kth of the corpus, which it reads in an order of its own.
type uniform struct{ Order }

// Pairs gives a component every Kth pair of the corpus, once each weighted range is shuffled.
func (u uniform) Pairs(step int64, _ []int64) (indexes []int64, _ error) {
	batch, k := int64(u.Batch), int64(u.Components)
	key, part, skips := run.RandomKey(u.Seed, run.KeyUniformParts), slices.Clone(u.Ranges), make([]int64, len(u.Ranges))
	for z := range k {
		for r, whole := range u.Ranges {
			skips[r] = (z - whole.First%k + k) % k
			part[r].Pairs = (whole.Pairs - skips[r] + k - 1) / k
		}
		for i := range batch {
			r, place := u.draw(part, (step-u.SharedSteps)*batch+i, run.KeyPartEpoch, z)
			whole := u.Ranges[r]
			indexes = append(indexes, whole.First+store.NewPermutation(whole.Pairs, key).At(skips[r]+k*place))
		}
	}
	return indexes, nil
}
