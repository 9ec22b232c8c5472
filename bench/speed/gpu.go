package speed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"

	"chorus/bench/harness"
	"chorus/gpu/cuda/trace"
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

// A gpuBench measures on one card. Its flags' defaults are what the targets are set for.
type gpuBench struct {
	*bench
	short       string
	batchTokens int
	peers       bool
	rates       rates
	prepared    string // the pairs, for the presets with large vocabularies
	findings    *harness.Report
}

func (g *gpuBench) register() {
	flag.IntVar(&g.batchTokens, "batch-tokens", 25000, "with -gpu, the target tokens of a step")
	flag.StringVar(&g.short, "short", "", "with -gpu, short pairs for the part tiny")
	flag.BoolVar(&g.peers, "peers", true, "with -gpu, time the peers too; without, the card is taken for an H100")
}

var gpuParts = []string{"paper", "base", "tiny", "translation"}

func (g *gpuBench) compare(ctx context.Context, names []string) error {
	if err := g.findPackages(ctx, "torch"); err != nil {
		return err
	}
	if g.rates, g.findings = h100, harness.NewReport("Measured"); g.peers {
		if err := g.askPython(ctx, &g.rates, g.Path("pytorch_rates.py")); err != nil {
			return err
		}
	}
	fmt.Printf("%s: %.0f TFLOP/s in bf16 products, and %.2f TB/s.\n\n", g.rates.Device, g.rates.MatrixRate/1e12, g.rates.MemoryRate/1e12)
	err := harness.MeasureParts(ctx, names, func(name string) error {
		if name == "translation" {
			return g.translation(ctx)
		}
		return g.training(ctx, name)
	})
	fmt.Print(g.findings)
	return errors.Join(err, g.findings.Missed)
}

func (g *gpuBench) traceFile() string { return g.Path("trace.json") }

func (g *gpuBench) trainingOf(ctx context.Context, preset string) (t training, err error) {
	t = training{preset: preset, warmUp: gpuWarmUp, steps: trace.Steps, flags: []string{"--strategy", "single", "--device", "cuda:0", "--precision", "bf16", "--average", "1"}}
	if preset == "tiny" {
		t.warmUp, t.steps = 500, 1500 // its steps are too short to time a few
		t.data, err = g.prepare(ctx, g.short, "--preset", preset)
		return t, err
	}
	if g.prepared == "" {
		g.prepared, err = g.prepare(ctx, g.pairs, "--preset", preset)
	}
	t.data, t.flags = g.prepared, append(t.flags, "--batch-tokens", strconv.Itoa(g.batchTokens))
	return t, err
}

// training runs Chorus twice, since tracing slows the host.
func (g *gpuBench) training(ctx context.Context, preset string) error {
	t, err := g.trainingOf(ctx, preset)
	if err != nil {
		return err
	}
	run, err := g.train(ctx, t)
	if err != nil {
		return err
	}
	step, s := run.seconds/float64(len(run.timed())), run.model.Shape
	fmt.Printf("%s: vocabularies of %d and %d; %d pairs and %d target tokens a step.\n", preset, s.SourceVocab, s.TargetVocab, len(run.timed()[0]), targetTokens(run.timed())/int64(len(run.timed())))
	g.note(preset+", Chorus", "%.0f target tokens/s, %.2f ms a step", run.speed(), 1000*step)
	share := run.flops() / g.rates.MatrixRate
	g.percent(preset+", model FLOP/s ÷ the matrix rate", share, map[string]float64{"paper": paperShare}[preset], floor)

	t.warmUp, t.steps, t.traceFile = gpuWarmUp, trace.Steps, g.traceFile()
	if _, err := g.train(ctx, t); err != nil {
		return err
	}
	spans, err := readTrace(g.traceFile())
	if err != nil {
		return err
	}
	p := newKernelTimes(afterSteps(spans, gpuWarmUp), trace.Steps-gpuWarmUp)
	fmt.Println(p.table(g.rates))
	g.percent(preset+", the card is idle", 1-p.busy()/step, map[string]float64{"base": baseIdle, "tiny": tinyIdle}[preset], ceiling)
	if !g.peers || preset == "tiny" {
		return nil
	}

	var speeds []float64
	for _, compile := range []bool{false, true} {
		j := g.jobLike(run)
		j.Device, j.Compile = "cuda", compile
		speed, err := g.timePyTorch(ctx, j, run)
		if err != nil {
			return err
		}
		speeds = append(speeds, speed)
		g.note(preset+", PyTorch "+g.versions["torch"]+", packed and "+j.mode(), "%.0f target tokens/s", speed)
	}
	g.times(preset+", Chorus ÷ the faster PyTorch", run.speed(), slices.Max(speeds), gpuTarget)
	return nil
}

// timePyTorch trains on all batches once off the clock before it times them, since a card meets each new shape slowly.
func (g *gpuBench) timePyTorch(ctx context.Context, j job, run *chorusRun) (speed float64, _ error) {
	p, err := g.startPeer(ctx, "pytorch_train.py", j)
	if err != nil {
		return 0, err
	}
	defer p.close()
	if err := p.warmUp(run.timed(), 1); err != nil {
		return 0, err
	}
	timed, err := p.turn(run.timed(), 1)
	return float64(targetTokens(run.timed())) / timed.Seconds, err
}
