package cluster

import (
	"fmt"
	"time"

	"chorus/internal/run/settings"
)

// routing shows how long cards wait for the routers and the assigner. A uniform mixture does the same work without them.
func (b *bench) routing() {
	node := b.pacedNode()
	for _, c := range []struct {
		preset, batch            string
		components, cards, steps int
	}{{"tiny", "--batch 128", 4, 1, 3000}, {"base", fmt.Sprint("--batch-tokens ", pacedTokens), 8, 8, 300}} {
		node.flags = fmt.Sprint("--cards ", c.cards)
		step := func(strategy string) (mean time.Duration) {
			flags := fmt.Sprintf("--steps 100000 --precision bf16 --checkpoint-epochs 1000000 --shared-steps 0 --replicas 1 --local-steps 1 -k %d --strategy %s %s", c.components, strategy, c.batch)
			b.try([]nodeSpec{node}, c.preset, flags, func(t *trial) {
				steady := t.awaitSteps(c.steps)[c.steps/3:]
				for _, record := range steady {
					mean += time.Duration(float64(record.Seconds) * float64(time.Second) / float64(len(steady)))
				}
			})
			return mean.Round(10 * time.Microsecond)
		}
		routed, uniform := time.Hour, time.Hour
		for range b.rounds {
			routed, uniform = min(routed, step(settings.Routed)), min(uniform, step(settings.Uniform))
		}
		b.report.Note(fmt.Sprintf("A routed step against a uniform one: %s, K=%d, paced cards: %d", c.preset, c.components, c.cards),
			fmt.Sprintf("%s and %s: %.2f×", routed, uniform, float64(routed)/float64(uniform)))
	}
}
