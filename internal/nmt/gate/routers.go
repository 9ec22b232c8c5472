package gate

import (
	"math"
	"slices"

	"chorus/gpu"
)

// routers are a tiny language model of the source for each component, after Filippova et al. 2024.
// Each knows how common every token is in its part of the corpus, and every two neighbours.
//
// The table's rows are [features, components]: the logarithm of how much commoner a feature is there than in
// the whole corpus. Its biases make the components equally popular.
type routers struct {
	Shape
	gpu.HostTable
}

func newRouters(shape Shape, flat []float32) routers {
	table := len(flat) - shape.Components
	return routers{shape, gpu.HostTable{Rows: flat[:table], Bias: flat[table:]}}
}

// appendFeatures adds a source's tokens, and its pairs of neighbours, which are hashed into the buckets that follow the vocabulary.
func (s Shape) appendFeatures(features, source []int32) []int32 {
	features, previous := slices.Grow(features, 2*len(source)), uint64(s.Vocabulary)
	for _, id := range source {
		if id >= 0 && int(id) < s.Vocabulary {
			hash := (previous<<32 | uint64(id)) * 0x9e3779b97f4a7c15 >> 32
			features, previous = append(features, id, int32(s.Vocabulary)+int32(hash*uint64(s.Buckets)>>32)), uint64(id)
		}
	}
	return features
}

// bags holds as many of the first sources as one sum takes, and at least one.
// Their scales temper the scores, which count a sentence's features as independent evidence.
func (s Shape) bags(sources [][]int32) (bags gpu.Bags) {
	for i, source := range sources {
		if i > 0 && bags.Values(s.Components)+2*len(source)+2+s.Components > gpu.BagValues {
			break
		}
		start := len(bags.IDs)
		bags.IDs = s.appendFeatures(bags.IDs, source)
		bags.Ends = append(bags.Ends, int32(len(bags.IDs)))
		bags.Scales = append(bags.Scales, float32(1/math.Sqrt(float64(max(len(bags.IDs)-start, 1)))))
	}
	return bags
}

func (r routers) logits(sources [][]int32) [][]float64 {
	scores, _ := (&Scorer{routers: r}).Score(sources) // only a card gives a warning
	logits := make([][]float64, len(sources))
	for i := range logits {
		for _, score := range row(scores, i, r.Components) {
			logits[i] = append(logits[i], float64(score))
		}
	}
	return logits
}
