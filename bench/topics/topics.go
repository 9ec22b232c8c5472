// Package topics fits the topic model to prepared data, and compares its topics with the input files, each taken as a true domain.
//
//	go run ./bench topics [-seed S] DATA K
package topics

import (
	"context"
	"flag"
	"fmt"
	"strconv"
	"time"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/topics"
)

// Command declares the flags, and returns the benchmark.
func Command(b *harness.Bench) func() {
	var o topics.Options
	flag.Uint64Var(&o.Seed, "seed", 1, "seed of the sample and the start")
	return func() { measure(b.Context, flag.Args(), o) }
}

func measure(ctx context.Context, args []string, o topics.Options) {
	if len(args) != 2 {
		must.Failf("usage: bench topics [-seed S] DATA K")
	}
	var err error
	if o.Topics, err = strconv.Atoi(args[1]); err != nil {
		must.Failf("the number of topics must be a whole number, not %q", args[1])
	}
	data := must.Get(store.Open(args[0]))
	defer func() { _ = data.Close() }() // it is only read

	began := time.Now()
	model := must.Get(topics.Fit(ctx, data, o))
	fitted := time.Now()
	counts := tabulate(ctx, model, data, o)
	labelling := time.Since(fitted)

	fmt.Printf("bound by iteration, in nats a pair: %.4f\n\n", model.Bounds)
	for file, row := range counts {
		fmt.Printf("%7.0f  %q\n", row, data.Files[file].Name)
	}
	fmt.Printf("\npurity %.3f, normalised mutual information %.3f, majority rate %.3f\n", counts.purity(), counts.information(), counts.majority())
	fmt.Printf("fit %.1f s, labelling %.1f s for %d pairs\n", fitted.Sub(began).Seconds(), labelling.Seconds(), data.Train.Len())
}

func tabulate(ctx context.Context, model *topics.Model, data *store.Data, o topics.Options) contingency {
	counts := make(contingency, len(data.Files))
	for file := range counts {
		counts[file] = make([]float64, o.Topics)
	}
	file, seen := 0, int64(0)
	must.Do(model.Labeller(o)(ctx, data.Train, func(labels []uint8) error {
		for _, label := range labels {
			for seen == data.Files[file].Pairs {
				file, seen = file+1, 0
			}
			counts[file][label]++
			seen++
		}
		return nil
	}))
	return counts
}
