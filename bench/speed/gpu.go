package speed

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"chorus/bench/harness"
	"chorus/bench/must"
	"chorus/gpu/cuda/trace"
	"chorus/internal/run/settings"
)

// Each side takes trace.Steps steps, of which the first are not timed.
const gpuWarmUp = trace.Steps / 4

// The targets on an H100.
const (
	gpuTarget       = 1.6  // times the faster PyTorch
	paperShare      = 0.55 // of the matrix rate
	baseIdle        = 0.03
	tinyIdle        = 0.2
	wordsTarget     = 100000
	peerWordsTarget = 2.0 // times CTranslate2
)

// A gpuBench measures on one card.
type gpuBench struct {
	*bench
	short    string
	peers    bool
	rates    rates
	prepared string // the pairs, for the presets with large vocabularies
	findings *harness.Report
}

var gpuParts = []string{"paper", "base", "tiny", "translation", "muon", "routing"}

func (g *gpuBench) compare(names []string) {
	g.findPackages("torch")
	if g.rates, g.findings = h100, harness.NewReport("Measured"); g.peers {
		g.askPython(&g.rates, g.Path("pytorch_rates.py"))
	}
	fmt.Printf("%s: %.0f TFLOP/s in bf16 products, and %.2f TB/s.\n\n", g.rates.Device, g.rates.MatrixRate/1e12, g.rates.MemoryRate/1e12)
	err := g.MeasureParts(names, func(name string) {
		switch name {
		case "translation":
			g.translation()
		case "muon": // it has no peer, and so no target
			for _, preset := range []string{"base", "tiny"} {
				t := g.trainingOf(preset)
				t.flags = append(t.flags, "--optimizer", "muon")
				g.profile(preset+" with Muon", t)
			}
		case "routing":
			g.routing()
		default:
			g.training(name)
		}
	})
	fmt.Print(g.findings)
	must.Do(errors.Join(err, g.findings.Missed))
}

func (g *gpuBench) traceFile() string { return g.Path("trace.json") }

func (g *gpuBench) trainingOf(preset string) (t training) {
	t = training{preset: preset, precision: settings.BF16, warmUp: gpuWarmUp, steps: trace.Steps, flags: []string{"--strategy", "single", "--device", "cuda:0", "--average", "1"}}
	if preset == "tiny" {
		t.warmUp, t.steps = 500, 1500 // its steps are too short to time a few
		t.data = g.prepare(g.short, "--preset", preset)
		return t
	}
	if g.prepared == "" {
		g.prepared = g.prepare(g.pairs, "--preset", preset)
	}
	t.data, t.flags = g.prepared, append(t.flags, "--batch-tokens", "25000")
	return t
}

// profile runs Chorus twice, since tracing slows the host. The targets go by the name.
func (g *gpuBench) profile(name string, t training) *chorusRun {
	run := g.train(t)
	step, s := run.seconds/float64(len(run.timed())), run.model.Shape
	fmt.Printf("%s: vocabularies of %d and %d; %d pairs and %d target tokens a step.\n", name, s.SourceVocab, s.TargetVocab, len(run.timed()[0]), targetTokens(run.timed())/int64(len(run.timed())))
	g.note(name+", Chorus", "%.0f target tokens/s, %.2f ms a step", run.speed(), 1000*step)
	share := run.flops() / g.rates.MatrixRate
	g.percent(name+", model FLOP/s ÷ the matrix rate", share, map[string]float64{"paper": paperShare}[name], floor)

	t.warmUp, t.steps, t.traceFile = gpuWarmUp, trace.Steps+1, g.traceFile() // the last one writes the trace as it begins
	g.train(t)
	spans := readTrace(g.traceFile())
	p := newKernelTimes(afterSteps(spans, gpuWarmUp), trace.Steps-gpuWarmUp)
	fmt.Println(p.table(g.rates))
	g.percent(name+", the card is idle", 1-p.busy()/step, map[string]float64{"base": baseIdle, "tiny": tinyIdle}[name], ceiling)
	return run
}

func (g *gpuBench) training(preset string) {
	run := g.profile(preset, g.trainingOf(preset))
	if !g.peers || preset == "tiny" {
		return
	}

	var speeds []float64
	for _, compile := range []bool{false, true} {
		j := g.jobLike(run)
		j.Device, j.Compile = "cuda", compile
		speed := g.timePyTorch(j, run)
		speeds = append(speeds, speed)
		g.note(preset+", PyTorch "+g.versions["torch"]+", packed and "+j.mode(), "%.0f target tokens/s", speed)
	}
	g.times(preset+", Chorus ÷ the faster PyTorch", run.speed(), slices.Max(speeds), gpuTarget)
}

// routing shows what the routers and the assigner add to the shortest steps. A uniform mixture does without them.
func (g *gpuBench) routing() {
	t := g.trainingOf("tiny")
	t.warmUp, t.steps, t.flags = t.warmUp/4, t.steps/4, append(t.flags, "-k", "4", "--shared-steps", "0", "--strategy", "")
	milliseconds := func(strategy string) float64 {
		t.flags[len(t.flags)-1] = strategy
		run := g.train(t)
		return 1000 * run.seconds / float64(len(run.timed()))
	}
	routed, uniform := milliseconds(settings.Routed), milliseconds(settings.Uniform)
	g.note("tiny with K=4, a routed step ÷ a uniform one", "%.2f ms and %.2f ms: %.2f×", routed, uniform, routed/uniform)
}

// timePyTorch trains on all batches once off the clock before it times them, since a card meets each new shape slowly.
func (g *gpuBench) timePyTorch(j job, run *chorusRun) (speed float64) {
	p := g.startPeer("pytorch_train.py", j)
	defer p.close()
	v := variant{BFloat16: true, Packed: true, Parts: 1}
	p.warmUp(run.timed(), v)
	return float64(targetTokens(run.timed())) / p.turn(run.timed(), v).Seconds
}

func (g *gpuBench) note(what, format string, values ...any) {
	g.findings.Note(what, fmt.Sprintf(format, values...))
}

func (g *gpuBench) times(what string, ours, theirs, target float64) {
	r := ratio(ours, theirs)
	g.findings.Judge(what, fmt.Sprintf("%.1f×", target), r >= target, fmt.Sprintf("%.2f×", r))
}

// Which way a target bounds a share.
const (
	floor   = 1.0
	ceiling = -1.0
)

// percent rounds against Chorus. A target of 0 is none.
func (g *gpuBench) percent(what string, share, target, way float64) {
	measured := fmt.Sprintf("%.1f%%", way*math.Floor(way*1000*share)/10)
	if target == 0 {
		g.findings.Note(what, measured)
		return
	}
	g.findings.Judge(what, fmt.Sprintf("%.0f%%", 100*target), way*share >= way*target, measured)
}
