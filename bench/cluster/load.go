package cluster

import (
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"chorus/bench/must"
)

const loadTarget = 10 * time.Minute

// underFullLoad gives each of three nodes a thread for every core, and a shard, so that the
// coordinator cannot give one up without a new term.
func (b *bench) underFullLoad(measure func(*trial)) {
	b.try(make([]nodeSpec, 3), "small", "--strategy single --batch 192 --replicas 3", measure)
}

func (b *bench) load() {
	b.underFullLoad(func(t *trial) {
		t.awaitSteps(1)
		before := must.Get(os.ReadDir(t.Path("run/terms")))
		log.Printf("full load for %s", b.loadTime)
		for end := time.Now().Add(b.loadTime); time.Now().Before(end); {
			t.awaitSteps(t.stepsTaken() + 1)
		}
		after := must.Get(os.ReadDir(t.Path("run/terms")))
		evicted, terms := t.evictions(), len(after)-len(before)
		b.report.Judge(fmt.Sprintf("Full load on three nodes for %s", b.loadTime), "none", evicted == 0 && terms <= 0,
			fmt.Sprintf("%d evictions and %d new terms in %d steps", evicted, terms, t.stepsTaken()))
		// This shows that an eviction would have been counted.
		t.nodes["node-3"].Kill()
		t.train.Await("the eviction of a dead node", 100*time.Millisecond, func() bool { return t.evictions() > evicted })
	})
}

func (t *trial) evictions() (count int) {
	for _, node := range t.nodes {
		count += strings.Count(node.Log(), " is gone")
	}
	return count
}
