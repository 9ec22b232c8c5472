package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"chorus/bench/harness"
	"chorus/internal/run"
)

// A trial is one run, on a cluster of its own.
type trial struct {
	harness.Bench // with a folder of its own
	nodes         map[string]*harness.Process
	train         *harness.Process
}

// A nodeSpec gives a node's flags, and the core that it is held to, if any.
type nodeSpec struct{ flags, core string }

// try starts the nodes and a run with no end, and kills them all once measure returns.
func (b *bench) try(ctx context.Context, nodes []nodeSpec, preset, flags string, measure func(*trial) error) (err error) {
	if b.prepared[preset] == "" {
		data, err := b.Prepare(ctx, b.pairs, "--preset", preset, "--dev-pairs", "10")
		if err != nil {
			return err
		}
		b.prepared[preset] = data
	}
	t := &trial{Bench: *b.Bench, nodes: map[string]*harness.Process{}}
	if t.Dir, err = os.MkdirTemp(b.Dir, "trial-"); err != nil {
		return err
	}
	defer func() {
		for _, node := range t.nodes {
			node.Kill()
		}
		if t.train != nil {
			t.train.Kill()
		}
		err = errors.Join(err, os.RemoveAll(t.Dir))
	}()
	if err := t.startNodes(ctx, nodes); err != nil {
		return err
	}
	args := []string{"train", b.prepared[preset], "-o", t.Path("run"), "--cluster", t.Path("cluster.yaml"), "--wait-nodes", strconv.Itoa(len(nodes)),
		"--preset", preset, "--validate-every", "1000000"}
	if t.train, err = t.Start(t.Command(ctx, append(args, strings.Fields(flags)...)...)); err != nil {
		return err
	}
	return measure(t)
}

var isUp = regexp.MustCompile(`is up at (\S+): `)

func (t *trial) startNodes(ctx context.Context, nodes []nodeSpec) error {
	if err := t.Run(ctx, "node", "new-key", t.Path("key")); err != nil {
		return err
	}
	var addresses []string
	describe := func() error {
		return os.WriteFile(t.Path("cluster.yaml"), []byte("key: key\njoin: ["+strings.Join(addresses, ", ")+"]\n"), 0o600)
	}
	for i, spec := range nodes {
		name := fmt.Sprint("node-", i+1)
		args := []string{t.Chorus, "node", "--cluster", t.Path("cluster.yaml"), "--bind", "127.0.0.1:0", "--name", name}
		if spec.core != "" {
			args = append([]string{"taskset", "-c", spec.core}, args...)
		}
		if err := describe(); err != nil {
			return err
		}
		node, err := t.Start(exec.CommandContext(ctx, args[0], append(args[1:], strings.Fields(spec.flags)...)...))
		if err != nil {
			return err
		}
		t.nodes[name] = node
		if err := node.Await(name+" to start", 10*time.Millisecond, func() bool { return isUp.MatchString(node.Log()) }); err != nil {
			return err
		}
		addresses = append(addresses, isUp.FindStringSubmatch(node.Log())[1])
	}
	return describe()
}

// No trial gets to a validation.
func (t *trial) stepsTaken() int { return harness.StepsTaken(t.Path("run")) }

// awaitSteps returns the records of the first steps.
func (t *trial) awaitSteps(count int) ([]run.TrainingRecord, error) {
	if err := t.train.Await(fmt.Sprint("step ", count), 200*time.Millisecond, func() bool { return t.stepsTaken() >= count }); err != nil {
		return nil, err
	}
	records, _, err := harness.Records(t.Path("run"))
	if len(records) < count {
		return nil, errors.Join(err, fmt.Errorf("the run went back from step %d", count))
	}
	return records[:count], nil
}

// admin returns what a command of chorus admin prints with --json.
func (t *trial) admin(ctx context.Context, command string) ([]byte, error) {
	return harness.Output(t.Command(ctx, "admin", command, "--json", "--cluster", t.Path("cluster.yaml")))
}
