package cluster

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"strconv"

	"chorus/bench/harness"
)

const streamTarget = 0.8

// paper holds a step's traffic to the formula in docs/design/cluster.md.
func (b *bench) paper(ctx context.Context) error {
	const replicas, hosts = 2, 2
	nodes := []nodeSpec{{flags: "--threads 1"}, {flags: "--threads 1"}}
	for _, wire := range []struct {
		name  string
		bytes int64
	}{{"fp32", 4}, {"bf16", 2}} {
		err := b.try(ctx, nodes, "paper", "--strategy single --replicas 2 --batch 16 --wire "+wire.name+noCheckpoints, func(t *trial) error {
			steps, err := t.awaitSteps(3)
			if err != nil {
				return err
			}
			weights, err := numberBefore("weights each", t.train.Log())
			if err != nil {
				return err
			}
			last, expected := steps[len(steps)-1], 2*replicas*int64(weights)*wire.bytes*(hosts-1)/hosts
			gaps := last.NetworkBytes - expected // which align the parameters
			b.report.Judge(fmt.Sprintf("Step %d of the paper preset (%.0f weights), two replicas on two nodes, %s", last.Step, weights, wire.name),
				fmt.Sprintf("%d bytes, and up to 0.1%% of padding", expected), gaps >= 0 && gaps <= expected/1000 && !math.IsNaN(float64(last.Loss)),
				fmt.Sprintf("%d bytes; %.1f s, of which %.1f s network; loss %.2f", last.NetworkBytes, last.Seconds, last.Phases.Network, last.Loss))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// stream runs the benchmark in which pulls and bare NATS take turns on one route.
func (b *bench) stream(ctx context.Context) error {
	text, err := harness.Output(exec.CommandContext(ctx, "go", "test", "chorus/cluster", "-run", "^$", "-bench", "^BenchmarkPull$", "-benchtime", "16x"))
	if err != nil {
		return err
	}
	pull, err := numberBefore("pull-MB/s", string(text))
	if err != nil {
		return err
	}
	bare, err := numberBefore("bare-MB/s", string(text))
	if err != nil {
		return err
	}
	measured := fmt.Sprintf("%.0f and %.0f MB/s: %s", pull, bare, harness.Percent(pull/bare))
	b.atLeast("The tensor stream and bare NATS, over one TLS route", measured, pull/bare, streamTarget)
	return nil
}

func numberBefore(unit, text string) (float64, error) {
	match := regexp.MustCompile(`([0-9.]+) ` + unit).FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("found no %q in:\n%s", unit, text)
	}
	return strconv.ParseFloat(match[1], 64)
}
