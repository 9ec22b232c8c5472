package topics

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	maxCandidates    = 2 << 20  // links that the shared lexicon starts with
	maxTopicLinks    = 16 << 20 // links of all the topics' lexicons together
	roundsOfStage    = 3
	leastAfterModel1 = 0.2 // expected count that keeps a link
	leastAfterHMM    = 2
)

// learnShared fits the model with no topics: the shared lexicon, which then stays fixed as the centre of the topics'
// prior, and a first jump table. It leaves every pair aligned.
func (f *fitting) learnShared(ctx context.Context, sourceWords, targetWords int) error {
	m := f.model
	sourceFrequency, targetFrequency := frequencies(f.pairs, sourceWords, targetWords)
	m.lexicon = newLexicon(candidates(f.pairs, sourceWords, targetWords), targetFrequency)
	m.jumps = jumps{farJump: 0.8, nullJump: 0.2} // IBM Model 1, which has no poor local optimum
	f.report("topics: aligning words")
	counts, err := f.alignRounds(ctx, roundsOfStage, false)
	if err != nil {
		return err
	}
	m.lexicon = m.lexicon.pruned(counts, leastAfterModel1, maxCandidates)
	m.jumps = estimateJumps(jumps{longestBack + 1: 2, farJump: 5, nullJump: 3})
	if counts, err = f.alignRounds(ctx, roundsOfStage, true); err != nil {
		return err
	}
	m.lexicon = m.lexicon.pruned(counts, leastAfterHMM, maxTopicLinks/f.Topics)
	if _, err = f.alignRounds(ctx, 1, true); err != nil {
		return err
	}
	distributions, shared := m.lexicon.distributions(sourceFrequency)
	m.table = newTable(distributions, shared, f.Topics)
	return nil
}

// alignRounds runs EM on a new shared lexicon, and returns its last expected counts.
func (f *fitting) alignRounds(ctx context.Context, rounds int, learnJumps bool) (counts []float64, err error) {
	m := f.model
	for round := range rounds {
		moves := make([]jumps, len(f.pairs))
		err := inParallel(ctx, f.Threads, len(f.pairs), func(n int, t *trellis) {
			if round == 0 {
				m.lexicon.locate(f.pairs[n])
			}
			m.lexicon.alignShared(f.pairs[n], t, &m.jumps, &moves[n])
		})
		if err != nil {
			return nil, err
		}
		counts, f.moves = zeroed(counts, len(m.lexicon.shared)), jumps{}
		for n, p := range f.pairs {
			p.countLinks(counts, 1)
			floats.Add(f.moves[:], moves[n][:])
		}
		m.lexicon.estimate(counts)
		if learnJumps {
			m.jumps = estimateJumps(f.moves)
		}
	}
	return counts, nil
}

func (p *pair) countLinks(counts []float64, weight float64) {
	for cell, outcome := range p.outcomes {
		counts[outcome] += weight * float64(p.aligned[cell])
	}
}

// frequencies returns each side's word frequencies, with one added to every count. The source's last is the sentence's end.
func frequencies(pairs []*pair, sourceWords, targetWords int) (source, target []float64) {
	source, target = slices.Repeat([]float64{1}, sourceWords+1), slices.Repeat([]float64{1}, targetWords)
	for _, p := range pairs {
		for _, word := range p.source {
			source[word]++
		}
		source[sourceWords]++
		for _, word := range p.target {
			target[word]++
		}
	}
	return normalise(source), normalise(target)
}

// candidates lists for each source word, and for the null word, the target words that it meets at least twice, or more
// often if there would be too many.
func candidates(pairs []*pair, sourceWords, targetWords int) [][]int32 {
	occurrences := make([][]*pair, sourceWords+1)
	for _, p := range pairs {
		for _, word := range p.source {
			occurrences[word] = append(occurrences[word], p)
		}
	}
	occurrences[sourceWords] = pairs
	meetings := make([]int32, targetWords)
	for least := int32(2); ; least++ {
		lists, total := make([][]int32, len(occurrences)), 0
		for source, within := range occurrences {
			clear(meetings)
			for _, p := range within {
				for _, target := range p.target {
					if meetings[target]++; meetings[target] == least {
						lists[source] = append(lists[source], target)
					}
				}
			}
			total += len(lists[source])
		}
		if total <= maxCandidates {
			return lists
		}
	}
}
