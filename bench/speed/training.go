package speed

import (
	"fmt"
	"log"
	"math"
	"slices"

	"chorus/internal/corpus/store"
	"chorus/internal/run/settings"
)

// subBatchChoices are the numbers of parts into which the peer may cut a batch.
var subBatchChoices = []int{1, 2, 3, 4, 6, 8, 12, 16, 24, 32}

// A trial is a row that compares the speed of training.
type trial struct {
	preset        string
	components    int
	warmUp, steps int // the steps include the warm-up
	// The peer's search for its best number of sub-batches starts at firstGuess, and tries each on so many steps.
	firstGuess, searchSteps int
	target                  float64
}

var (
	presetTrials = []trial{
		{preset: "tiny", components: 1, warmUp: 2, steps: 32, firstGuess: 2, searchSteps: 8, target: 1.6},
		{preset: "small", components: 1, warmUp: 1, steps: 3, firstGuess: 3, searchSteps: 2, target: 1.25},
		{preset: "base", components: 1, warmUp: 1, steps: 3}, // only for the table of sizes
		{preset: "paper", components: 1, warmUp: 1, steps: 2, firstGuess: 3, searchSteps: 1, target: 1.1},
	}
	dynamicTrial = trial{preset: "tiny", components: 4, warmUp: 1, steps: 4, firstGuess: 2, searchSteps: 1, target: 1.6}
)

func presetTrial(preset string) trial {
	return presetTrials[slices.IndexFunc(presetTrials, func(t trial) bool { return t.preset == preset })]
}

func (t trial) training(data string) training {
	return training{data: data, preset: t.preset, warmUp: t.warmUp, steps: t.steps, flags: cpuFlags(settings.Dynamic, t.components, batchPairs)}
}

// A contender is the peer in one mode, with its best number of sub-batches.
type contender struct {
	*peer
	subBatches int
	seconds    float64 // of its best turn
	turns      int
}

func (t trial) compare(b *bench) {
	work, script := "training, "+t.preset, "pytorch_train.py"
	if t.components > 1 {
		work, script = fmt.Sprintf("dynamic training, K=%d, %s", t.components, t.preset), "pytorch_dynamic.py"
	}
	var best *chorusRun
	var eager, compiled contender
	for round := range b.rounds {
		ours := b.train(t.training(b.data))
		if best == nil || ours.seconds < best.seconds {
			best = ours
		}
		for _, c := range []*contender{&eager, &compiled} {
			if round == 0 {
				j := b.jobLike(ours)
				j.Compile = c == &compiled
				c.peer = b.startPeer(script, j)
				defer c.close()
				c.search(t, ours, eager.subBatches)
			}
			if c.turns <= round {
				c.takeTurn(ours.timed())
			}
		}
		log.Printf("%s, round %d: Chorus %.2f s; PyTorch's best so far %.2f s eager and %.2f s compiled", work, round+1, ours.seconds, eager.seconds, compiled.seconds)
	}
	if t.components == 1 {
		b.presetRuns[t.preset] = best
	}
	b.measureMatrixRate()

	tokens := float64(targetTokens(best.timed()))
	theirs := tokens / min(eager.seconds, compiled.seconds)
	b.add(row{
		work: work, ours: fmt.Sprintf("%.0f target tokens/s", best.speed()), theirs: fmt.Sprintf("%.0f", theirs),
		ratio: best.speed() / theirs, goal: speedOrShare, target: t.target, flops: best.flops(),
		note: fmt.Sprintf("PyTorch reaches %.0f eager (sub-batches: %d) and %.0f compiled (%d). Timed steps: %d, of %.0f target tokens each, with a target vocabulary of %d.",
			tokens/eager.seconds, eager.subBatches, tokens/compiled.seconds, compiled.subBatches, len(best.timed()), tokens/float64(len(best.timed())), best.model.Shape.TargetVocab),
	})
}

// search warms the peer up and finds its best number of sub-batches. eagersBest is 0 for eager itself.
func (c *contender) search(t trial, run *chorusRun, eagersBest int) {
	choices, first := subBatchChoices, t.firstGuess
	if eagersBest > 0 {
		choices, first = compiledChoices(choices, eagersBest), eagersBest
	}
	c.warmUp(run.batches[:run.warmUp], first)
	c.subBatches, c.seconds = descend(choices, first, func(count int) float64 { return c.turn(run.timed()[:t.searchSteps], count).Seconds })
	if t.searchSteps == len(run.timed()) {
		c.turns = 1 // the search has timed the whole
	} else {
		c.seconds = math.Inf(1)
	}
}

func (c *contender) takeTurn(batches [][]store.Pair) {
	c.seconds, c.turns = min(c.seconds, c.turn(batches, c.subBatches).Seconds), c.turns+1
}

// descend walks along the choices from first, either way, while the cost falls. It tries none twice.
func descend(choices []int, first int, cost func(choice int) float64) (best int, least float64) {
	best, least = first, cost(first)
	for _, way := range []int{1, -1} {
		for i := slices.Index(choices, first) + way; i >= 0 && i < len(choices); i += way {
			next := cost(choices[i])
			if next >= least {
				break
			}
			best, least = choices[i], next
		}
		if best != first {
			break
		}
	}
	return best, least
}
