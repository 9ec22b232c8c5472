package align

import (
	"context"

	"chorus/internal/corpus/read"
)

// Scorer tells translations from pairs that are none.
type Scorer struct{ lexicon *lexicon }

// NewScorer learns from pairs, of which some may be wrong. It uses a bounded share of a large sample, whatever its
// order. Text is cut by its script, so the two languages' tags do not change the result.
func NewScorer(ctx context.Context, pairs []read.Pair, _, _ string) (*Scorer, error) {
	var chosen sample
	for _, p := range pairs {
		chosen.add(example{analyse(p.Source), analyse(p.Target)})
	}
	l, err := learn(ctx, chosen.examples())
	if err != nil {
		return nil, err
	}
	return &Scorer{l}, nil
}

// Score is from 0 to 1, and is one half where a translation and a mismatch are equally likely. A pair gains nothing
// from having been in the sample. Score may be called concurrently.
func (s *Scorer) Score(source, target string) float64 {
	const topicShare = 0.35
	return s.lexicon.score([2][]sentence{{analyse(source)}, {analyse(target)}}, literalStyle(s.lexicon.logRatio), topicShare)
}
