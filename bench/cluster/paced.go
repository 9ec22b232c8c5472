package cluster

import (
	"fmt"
	"log"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/tests/testbed"
)

const (
	pacedTarget = 1.7
	pacedTokens = 25000 // for each node
	// The run is as long as base's in Vaswani et al. The other flags put back the defaults that try overrules.
	pacedFlags = "--steps 100000 --optimizer muon --precision bf16 --validate-every 12500"
	// A measurement lasts for both of these.
	pacedTime, pacedRounds = time.Minute, 3
)

var spreadLines = regexp.MustCompile(`(?m)^(measured \d+ nodes|the spread:|expecting|the nodes were not measured).*`)

func (b *bench) pacedNode() nodeSpec {
	node := nodeSpec{program: b.Path("paced-node")}
	harness.Output(exec.CommandContext(b.Context, "go", "build", "-o", node.program, "chorus/bench/paced/node"))
	return node
}

// paced lets train choose how to use two nodes that have an H100's speed, and compares that with one.
func (b *bench) paced() {
	node := b.pacedNode()
	one, _ := b.pacedSpeed(node, 1)
	for _, link := range []*testbed.Link{nil, {Mbit: 1000}} {
		where := "on loopback"
		if node.link = link; link != nil {
			where = "at " + link.String()
		}
		two, said := b.pacedSpeed(node, 2)
		b.report.Judge(fmt.Sprintf("Two paced nodes against one, %s: base, %d target tokens each", where, pacedTokens),
			fmt.Sprintf("at least %g×", pacedTarget), two >= pacedTarget*one, fmt.Sprintf("%.0f and %.0f target tokens/s: %.2f×", two, one, two/one))
		b.report.Note("What train said there", said)
	}
}

// pacedSpeed returns target tokens a second, by the wall clock from the end of one round to that of another.
func (b *bench) pacedSpeed(node nodeSpec, count int) (speed float64, said string) {
	b.try(slices.Repeat([]nodeSpec{node}, count), "base", fmt.Sprintf("%s --batch-tokens %d", pacedFlags, count*pacedTokens), func(t *trial) {
		reach := func(step int) time.Time {
			t.train.Await(fmt.Sprint("step ", step), 20*time.Millisecond, func() bool { return t.stepsTaken() >= step })
			return time.Now()
		}
		reach(1)
		said = strings.Join(spreadLines.FindAllString(t.train.Log(), -1), "; ")
		round := must.Get(strconv.Atoi(must.Get(settings.ReadStored(t.Path("run/" + run.SettingsFile))).Values()["local-steps"]))
		// The first rounds touch new memory, and so do the two backups whose memory all later ones use. A round's steps are logged together, at its end.
		if count > 1 {
			t.train.Await("the first backup", 100*time.Millisecond, func() bool { return !t.backupTime().IsZero() })
			t.awaitBackup()
		}
		nextEnd := func() int { return (t.stepsTaken()/round + 1) * round }
		first := max(nextEnd(), 2*round)
		start := reach(first)
		last, end := first, start
		for end.Sub(start) < pacedTime || last-first < pacedRounds*round {
			last = max(last+round, nextEnd())
			end = reach(last)
		}
		tokens := 0
		for _, record := range t.awaitSteps(last)[first:] {
			tokens += record.TargetTokens
		}
		speed = float64(tokens) / end.Sub(start).Seconds()
		log.Printf("%d of 2 paced nodes: %d rounds of %d steps, %s a step, %.0f target tokens/s. %s",
			count, (last-first)/round, round, (end.Sub(start) / time.Duration(last-first)).Round(100*time.Microsecond), speed, said)
	})
	return speed, said
}
