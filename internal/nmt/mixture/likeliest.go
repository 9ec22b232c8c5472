package mixture

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Likeliest returns log p(z|x) given that z is among the n likeliest components.
// The others get -Inf. Ties go to the lower z.
func Likeliest(logPrior []float64, n int) []float64 {
	if n >= len(logPrior) {
		return logPrior
	}
	order := make([]int, len(logPrior))
	floats.ArgsortStable(floats.ScaleTo(make([]float64, len(logPrior)), -1, logPrior), order)
	kept := slices.Clone(logPrior)
	for _, z := range order[n:] {
		kept[z] = math.Inf(-1)
	}
	floats.AddConst(-logSumExp(kept), kept)
	return kept
}
