package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"syscall"
	"time"

	"chorus/bench/harness"
)

const recoveryTarget = 5 * time.Second

// A fault strikes the node that has one kind of actor, and lacks some others.
type fault struct {
	name, has string
	lacks     []string
	signal    syscall.Signal
}

var faults = []fault{
	{"kill -9 of a worker's node", "worker", []string{"shard", "coordinator"}, syscall.SIGKILL},
	{"kill -9 of a shard's node", "shard", []string{"coordinator"}, syscall.SIGKILL},
	{"kill -9 of the coordinator's node", "coordinator", nil, syscall.SIGKILL},
	// On one host a dead coordinator's lock is free at once. A frozen one is like a host that is gone.
	{"a freeze of the coordinator's node", "coordinator", nil, syscall.SIGSTOP},
}

func (b *bench) recovery(ctx context.Context) error {
	nodes := []nodeSpec{{flags: "--device none"}, {flags: "--threads 1"}, {flags: "--threads 1"}}
	for _, f := range faults {
		var worst time.Duration
		for range b.rounds {
			err := b.try(ctx, nodes, "tiny", "--strategy single --replicas 2 --shards 1 --checkpoint-epochs 0.01", func(t *trial) error {
				took, err := t.recoverFrom(ctx, f)
				log.Printf("%s: %.2f s", f.name, took.Seconds())
				worst = max(worst, took)
				return err
			})
			if err != nil {
				return err
			}
		}
		what, measured := fmt.Sprintf("Taking steps after %s, worst of %d", f.name, b.rounds), fmt.Sprintf("%.2f s", worst.Seconds())
		if f.signal == syscall.SIGKILL {
			b.report.Judge(what, "at most "+recoveryTarget.String(), worst <= recoveryTarget, measured)
		} else {
			b.report.Note(what, measured)
		}
	}
	return nil
}

// recoverFrom times the second step after the fault, since the first may be one that
// no longer needed the node.
func (t *trial) recoverFrom(ctx context.Context, f fault) (time.Duration, error) {
	if _, err := t.awaitSteps(10); err != nil {
		return 0, err
	}
	victim, err := t.victim(ctx, f)
	if err != nil {
		return 0, err
	}
	struck := time.Now()
	if err := victim.Process.Signal(f.signal); err != nil {
		return 0, err
	}
	last, advances := t.stepsTaken(), 0
	err = t.train.Await("steps after "+f.name, 10*time.Millisecond, func() bool {
		now := t.stepsTaken()
		advances, last = advances+max(0, now-last), now
		return advances >= 2
	})
	return time.Since(struck), err
}

func (t *trial) victim(ctx context.Context, f fault) (*harness.Process, error) {
	text, err := t.admin(ctx, "nodes")
	if err != nil {
		return nil, err
	}
	var nodes []struct {
		Name   string
		Actors []string
	}
	if err := json.Unmarshal(text, &nodes); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		has := func(kind string) bool {
			return slices.ContainsFunc(node.Actors, func(actor string) bool { return strings.HasPrefix(actor, kind) })
		}
		if has(f.has) && !slices.ContainsFunc(f.lacks, has) {
			return t.nodes[node.Name], nil
		}
	}
	return nil, fmt.Errorf("no node suits %s: %v", f.name, nodes)
}
