package summary

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/gate"
)

// FromGate describes each component by the source pieces that, as a sentence by themselves, the gate most gives to it.
func FromGate(g *gate.Gate, source *vocab.Vocabulary) []Summary {
	var pieces [][]int32
	for id := int32(vocab.Unknown + 1); int(id) < source.Size(); id++ {
		if strings.ContainsFunc(source.Decode([]int32{id}), unicode.IsLetter) {
			pieces = append(pieces, []int32{id})
		}
	}
	priors := g.LogPriors(pieces)
	summaries := make([]Summary, g.Components())
	for z := range summaries {
		scores := map[string]float64{}
		for i, prior := range priors {
			if prior[z] == slices.Max(prior) && prior[z] > slices.Min(prior) {
				text := strings.TrimSpace(plain(source.Decode(pieces[i])))
				scores[text] = max(scores[text], math.Exp(prior[z]))
			}
		}
		summaries[z] = Summary{Component: z, GatePieces: ranked(scores, strings.Compare)[:min(len(scores), typicalWords)]}
	}
	return summaries
}
