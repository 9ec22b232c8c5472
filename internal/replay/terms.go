package replay

import (
	"slices"

	"chorus/internal/corpus/store"
)

// termPairs bounds the pairs of either corpus in which terms are looked for.
const termPairs = 20_000

const (
	// leastUses is the number of pairs, in each corpus, that must have a source token.
	leastUses = 5
	// leastDice makes a target token the usual translation of a source token.
	leastDice = 0.5
	// These are shares of the pairs that have a source token.
	mostly, seldom, hardlyEver = 0.8, 0.2, 0.05
)

// A glossary maps source tokens to the old translations that the new data has replaced, as where a
// client writes "hound" for "dog". Replaying those would outvote the client.
type glossary map[int32]int32

// findReplaced looks for source tokens whose usual old translation the new pairs seldom have, while
// they mostly have another that the old ones hardly ever do. A token with two senses has both in the old.
func findReplaced(oldPairs, newPairs []store.Pair, targetIDs int) glossary {
	old, fresh, replaced := newConcordance(oldPairs, targetIDs), newConcordance(newPairs, targetIDs), glossary{}
	for source, uses := range fresh.targetsOf {
		oldUses := float64(len(old.targetsOf[source]))
		if len(uses) < leastUses || oldUses < leastUses {
			continue
		}
		before, now := old.shares(source), fresh.shares(source)
		usual, bestDice, hasOther := 0, 0.0, false
		for target := range targetIDs {
			if dice := 2 * before[target] * oldUses / (oldUses + old.uses[target]); dice > bestDice {
				usual, bestDice = target, dice
			}
			// A token that most new pairs have translates nothing in particular.
			particular := now[target] > 2*fresh.uses[target]/float64(len(newPairs))
			hasOther = hasOther || (now[target] >= mostly && before[target] < hardlyEver && particular)
		}
		if bestDice >= leastDice && now[usual] <= seldom && hasOther {
			replaced[source] = int32(usual)
		}
	}
	return replaced
}

func (g glossary) outdates(pair store.Pair) bool {
	return slices.ContainsFunc(pair.Source, func(source int32) bool {
		target, replaced := g[source]
		return replaced && slices.Contains(pair.Target, target)
	})
}

// A concordance counts a token once in each pair.
type concordance struct {
	targetsOf map[int32][][]int32 // by source token
	uses      []float64           // by target token
}

func newConcordance(pairs []store.Pair, targetIDs int) concordance {
	distinct := func(ids []int32) []int32 { return slices.Compact(slices.Sorted(slices.Values(ids))) }
	c := concordance{map[int32][][]int32{}, make([]float64, targetIDs)}
	for _, pair := range pairs {
		targets := distinct(pair.Target)
		for _, target := range targets {
			c.uses[target]++
		}
		for _, source := range distinct(pair.Source) {
			c.targetsOf[source] = append(c.targetsOf[source], targets)
		}
	}
	return c
}

// shares tells for each target token what share of the pairs with a source token have it.
func (c concordance) shares(source int32) []float64 {
	shares := make([]float64, len(c.uses))
	for _, targets := range c.targetsOf[source] {
		for _, target := range targets {
			shares[target]++
		}
	}
	for target := range shares {
		shares[target] /= float64(len(c.targetsOf[source]))
	}
	return shares
}
