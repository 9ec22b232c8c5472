package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"chorus/bench/harness"
	"chorus/internal/console"
	"chorus/messages"
)

const (
	statusCalls     = 100
	statusTarget    = 200 * time.Millisecond
	noClusterTarget = 3 * time.Second
)

// status times the whole command, from the start of its process, under the load of
// that part. It then does so with every node frozen, and with every node dead.
func (b *bench) status(ctx context.Context) error {
	return b.try(ctx, make([]nodeSpec, 3), "small", "--strategy single --batch 192 --replicas 3", func(t *trial) error {
		ask := func() ([]byte, time.Duration, error) {
			start := time.Now()
			text, err := t.admin(ctx, "status")
			return text, time.Since(start), err
		}
		if _, err := t.awaitSteps(1); err != nil {
			return err
		}
		client, err := console.Connect(ctx, t.Path("cluster.yaml"))
		if err != nil {
			return err
		}
		defer client.Close()
		var commands, requests []time.Duration
		for range statusCalls {
			text, took, err := ask()
			if status := (messages.Status{}); err != nil || json.Unmarshal(text, &status) != nil || status.State != messages.StateRunning {
				return errors.Join(err, fmt.Errorf("the status is %q", text))
			}
			start := time.Now()
			if err := client.Call(ctx, "status", nil, nil); err != nil {
				return err
			}
			commands, requests = append(commands, took), append(requests, time.Since(start))
			time.Sleep(100 * time.Millisecond) // to meet every phase of a step
		}
		b.judgeSlowest("`admin status` under full load on three nodes", commands)
		b.judgeSlowest("the same request on an open connection", requests)

		for _, fate := range []struct {
			name  string
			apply func(*harness.Process)
		}{{"frozen", func(p *harness.Process) { _ = p.Process.Signal(syscall.SIGSTOP) }}, {"dead", (*harness.Process).Kill}} {
			for _, node := range t.nodes {
				fate.apply(node)
			}
			text, took, err := ask()
			if err == nil || !strings.Contains(err.Error(), "no node of the cluster answers") {
				return errors.Join(err, fmt.Errorf("with every node %s the status is %q", fate.name, text))
			}
			b.report.Judge("`admin status` fails, with every node "+fate.name, noClusterTarget.String(), took <= noClusterTarget, fmt.Sprintf("%d ms", took.Milliseconds()))
		}
		return nil
	})
}

func (b *bench) judgeSlowest(what string, times []time.Duration) {
	slices.Sort(times)
	slowest := times[len(times)-1]
	measured := fmt.Sprintf("median %d ms, and %d ms for the slowest of %d", times[len(times)/2].Milliseconds(), slowest.Milliseconds(), len(times))
	b.report.Judge(what, statusTarget.String(), slowest <= statusTarget, measured)
}
