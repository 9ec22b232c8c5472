package speed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"chorus/bench/harness"
)

const (
	// heldOut is how many of the long pairs are translated, and not learnt from.
	heldOut = 6000
	gpuBeam = 4
)

// recipe gets a base model to end its sentences where it should, in a short time.
var recipe = strings.Fields("--preset base --strategy single --device cuda:0 --batch-tokens 12000 --warmup 400 --steps 1300 --average 1 --dev-pairs 4 --checkpoint-epochs 1000000 --validate-every 1000000")

// holdOut writes evenly spaced sources of the long pairs to one file, and the other pairs to another.
func (g *gpuBench) holdOut(sources, rest string) error {
	text, err := os.ReadFile(g.long)
	if err != nil {
		return err
	}
	var held, kept strings.Builder
	lines := strings.SplitAfter(string(text), "\n")
	every := len(lines) / heldOut
	if every < 2 {
		return fmt.Errorf("-long has %d pairs, and needs %d", len(lines), 2*heldOut)
	}
	for i, line := range lines {
		if source, _, _ := strings.Cut(line, "\t"); i%every == 0 && i/every < heldOut {
			held.WriteString(source + "\n")
		} else {
			kept.WriteString(line)
		}
	}
	return errors.Join(os.WriteFile(sources, []byte(held.String()), 0o600), os.WriteFile(rest, []byte(kept.String()), 0o600))
}

// translate times the whole command, and counts the words that it writes.
func (g *gpuBench) translate(ctx context.Context, model, sources, traceFile string) (seconds float64, words int, _ error) {
	in, err := os.Open(sources)
	if err != nil {
		return 0, 0, err
	}
	defer func() { _ = in.Close() }() // it is only read
	c := g.Command(ctx, "translate", model, "--device", "cuda:0", "--beam", strconv.Itoa(gpuBeam))
	c.Stdin = in
	start := time.Now()
	output, err := harness.Output(traced(c, traceFile))
	return time.Since(start).Seconds(), len(strings.Fields(string(output))), err
}

func (g *gpuBench) translation(ctx context.Context) error {
	model, sources, rest := g.Path("translator"), g.Path("sources.txt"), g.Path("rest.tsv")
	if err := g.holdOut(sources, rest); err != nil {
		return err
	}
	if err := g.Run(ctx, append([]string{"train", g.pairs, rest, "-o", model}, recipe...)...); err != nil {
		return err
	}
	start, whole, words := math.Inf(1), math.Inf(1), 0
	for range g.rounds + 1 { // the first may have to compile kernels
		idle, _, err := g.translate(ctx, model, os.DevNull, "")
		if err != nil {
			return err
		}
		var seconds float64
		if seconds, words, err = g.translate(ctx, model, sources, ""); err != nil {
			return err
		}
		start, whole = min(start, idle), min(whole, seconds)
	}
	speed := float64(words) / (whole - start)
	g.note("translation, the whole command", "%d words in %.2f s; %.2f s with no input", words, whole, start)
	g.findings.Judge("translation, words/s after the start", strconv.Itoa(wordsTarget), speed >= wordsTarget, fmt.Sprintf("%.0f", speed))

	if _, _, err := g.translate(ctx, model, sources, g.traceFile()); err != nil {
		return err
	}
	spans, err := readTrace(g.traceFile())
	if err != nil {
		return err
	}
	fmt.Printf("translation: %d lines, with beam %d.\n%s\n", heldOut, gpuBeam, newKernelTimes(spans, 1).table(g.rates))
	if !g.peers {
		return nil
	}
	return g.compareCTranslate2(ctx, model, sources, speed)
}

func (g *gpuBench) compareCTranslate2(ctx context.Context, model, sources string, speed float64) error {
	if g.findPackages(ctx, "ctranslate2") != nil {
		g.note("translation, CTranslate2", "not installed")
		return nil
	}
	exported := g.Path("exported")
	if err := g.Run(ctx, "export", model, "-o", exported); err != nil {
		return err
	}
	var best struct{ Words, Seconds, Batch float64 }
	if err := g.askPython(ctx, &best, g.Path("ctranslate2_translate.py"), exported, sources, strconv.Itoa(gpuBeam), "cuda"); err != nil {
		return err
	}
	g.note("translation, CTranslate2 "+g.versions["ctranslate2"]+" in float16", "%.0f words in %.2f s, in batches of %.0f", best.Words, best.Seconds, best.Batch)
	g.times("translation, Chorus ÷ CTranslate2", speed, best.Words/best.Seconds, peerWordsTarget)
	return nil
}
