package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"chorus/gpu"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

// A decoder takes sources through their steps, in batches.
type decoder struct {
	Options
	runner   *transformer.Runner
	sampling *sampling // nil in a search
}

// An outcome is what lasts of a beam.
type outcome struct {
	finished   []Translation // the NBest best, best first
	logWeights []float64     // of the group's components, after the last to finish
}

func (d *decoder) run(ctx context.Context, weights []gpu.Tensor, sources []transformer.Source, logPriors [][]float64) ([]outcome, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	if d.sampling != nil && len(d.sampling.keys) != len(sources) {
		return nil, fmt.Errorf("there are %d sources but keys for %d", len(sources), len(d.sampling.keys))
	}
	d.Beam = max(d.Beam, d.NBest)
	if i := slices.IndexFunc(sources, func(s transformer.Source) bool { return s.MaxSteps < 1 }); i >= 0 {
		return nil, fmt.Errorf("source %d has %d steps but needs at least 1", i, sources[i].MaxSteps)
	}
	groups, err := groupByComponents(weights, len(sources), logPriors)
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(sources))
	for _, g := range groups {
		// Sources of one length finish together. The longest go first, so that the
		// runner's memory seldom has to grow.
		members := g.members
		slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(len(sources[b.index].Tokens), len(sources[a.index].Tokens)) })
		for sorted := pick(members, sources); len(sorted) > 0; {
			done, err := d.runBatch(ctx, g.weights, sorted, members, outcomes)
			if err != nil {
				return nil, err
			}
			sorted, members = sorted[done:], members[done:]
		}
	}
	return outcomes, nil
}

// A group is the sources that need the same components, and so can share a batch.
type group struct {
	weights []gpu.Tensor
	members []member
}

type member struct {
	index    int       // among all the sources
	logPrior []float64 // of the group's components
}

// groupByComponents leaves out, for each of n sources, the components whose prior is 0.
func groupByComponents(weights []gpu.Tensor, n int, logPriors [][]float64) ([]*group, error) {
	if logPriors == nil {
		logPriors = slices.Repeat([][]float64{mixture.EqualPrior(len(weights))}, n)
	}
	if len(logPriors) != n {
		return nil, fmt.Errorf("there are %d sources but priors for %d", n, len(logPriors))
	}
	var groups []*group
	bySet := map[string]*group{}
	for i, logPrior := range logPriors {
		if len(logPrior) != len(weights) {
			return nil, fmt.Errorf("there are %d components but priors for %d", len(weights), len(logPrior))
		}
		if !finite(slices.Max(logPrior)) {
			return nil, ErrNotFinite
		}
		set, m := make([]byte, len(weights)), member{index: i}
		var needed []gpu.Tensor
		for z, logWeight := range logPrior {
			if !math.IsInf(logWeight, -1) {
				set[z], needed, m.logPrior = 1, append(needed, weights[z]), append(m.logPrior, logWeight)
			}
		}
		g := bySet[string(set)]
		if g == nil {
			g = &group{weights: needed}
			bySet[string(set)], groups = g, append(groups, g)
		}
		g.members = append(g.members, m)
	}
	return groups, nil
}

// pick returns the members' entries of a list that has one for each source.
func pick[T any](members []member, all []T) []T {
	picked := make([]T, len(members))
	for place, m := range members {
		picked[place] = all[m.index]
	}
	return picked
}
