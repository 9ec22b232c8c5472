// Package mixture turns the probabilities of K components into that of their
// mixture, Eq. 1 of Meng et al. 2019:
//
//	p(y|x) = Σ_z p(z|x) · Π_t p(y_t | y_<t, x, z)
//
// It computes with natural logarithms, in float64.
package mixture

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
)

// A Mix is a way to weigh the components at each token.
type Mix string

const (
	// Posterior weighs a component by p(z|x) times the probability that it gave to
	// the prefix. The product over a sentence is Eq. 1.
	Posterior Mix = "posterior"
	// Fixed weighs a component by p(z|x) at every token, as an ensemble does.
	Fixed Mix = "fixed"
)

// ParseMix returns the mix with a name, in any letter case.
func ParseMix(name string) (Mix, error) {
	mix := Mix(strings.ToLower(name))
	if mix != Posterior && mix != Fixed {
		return "", fmt.Errorf("mix is %q but must be %s or %s", name, Posterior, Fixed)
	}
	return mix, nil
}

// EqualPrior returns log p(z|x) for k components that are equally likely.
func EqualPrior(k int) []float64 {
	return slices.Repeat([]float64{-math.Log(float64(k))}, k)
}

// LeastResponsibility is the posterior below which a component counts as 0. Its gradient
// would be lost in rounding anyway, and could be denormal, which is slow.
const LeastResponsibility = 1e-7

// Responsibilities returns p(z|x,y), given log p(z|x) and each component's log p(y|x,z).
// They weigh the components' gradients in Eq. 2.
func Responsibilities(logPrior []float64, logProbs []float32) []float32 {
	shares := make([]float32, len(logPrior))
	for z, logWeight := range Start(Posterior, logPrior).Extend(logProbs).LogWeights {
		if share := math.Exp(logWeight); !(share < LeastResponsibility) {
			shares[z] = float32(share)
		}
	}
	return shares
}

// A Prefix is what a mixture makes of the first tokens of a translation. It
// never changes, so hypotheses may share one.
type Prefix struct {
	// LogProb is the mixture's log-probability of the tokens so far.
	LogProb float64
	// LogWeights weigh the components for the next token. The weights sum to 1.
	LogWeights []float64

	mix Mix
}

// Start returns the prefix of no tokens, given log p(z|x).
func Start(mix Mix, logPrior []float64) Prefix {
	return Prefix{LogWeights: logPrior, mix: mix}
}

// Extend returns the prefix one token longer, given each component's
// log-probability of that token.
func (p Prefix) Extend(logProbs []float32) Prefix {
	if len(p.LogWeights) == 1 && p.LogWeights[0] == 0 { // one model, whose weight stays 1
		p.LogProb += float64(logProbs[0])
		return p
	}
	joint := make([]float64, len(p.LogWeights))
	for z, logWeight := range p.LogWeights {
		joint[z] = logWeight + float64(logProbs[z])
	}
	token := logSumExp(joint)
	p.LogProb += token
	// A token that no component can give says nothing about which to believe.
	if p.mix == Posterior && !math.IsInf(token, -1) {
		for z := range joint {
			joint[z] -= token
		}
		p.LogWeights = joint
	}
	return p
}

// LogProb returns log p(y|x) given log p(z|x), where tokenLogProbs[z][t] is
// component z's log-probability of token t.
func LogProb(mix Mix, logPrior []float64, tokenLogProbs [][]float32) float64 {
	prefix := Start(mix, logPrior)
	token := make([]float32, len(tokenLogProbs))
	for t := range tokenLogProbs[0] {
		for z, component := range tokenLogProbs {
			token[z] = component[t]
		}
		prefix = prefix.Extend(token)
	}
	return prefix.LogProb
}

func logSumExp(terms []float64) float64 {
	largest := slices.Max(terms)
	if len(terms) == 1 || math.IsInf(largest, 0) {
		return largest
	}
	sum := 0.0
	for _, term := range terms {
		sum += math.Exp(term - largest)
	}
	return largest + math.Log(sum)
}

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
