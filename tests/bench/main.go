// Bench measures Chorus against its peers, on the same cores, models and batches. It prints
// the tables of docs/performance.md, and fails if a row misses its target.
//
//	go run ./tests/bench -chorus bin/chorus -data short.tsv -long long.tsv -python python3
//
// The two sides take turns, and each is given its best turn. Neither side's start, warm-up
// or compiling is timed. A part that breaks does not stop the others.
//
// With -gpu it compares training and translating on one card instead. docs/gpu.md gives
// the method and the targets.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	batchPairs = 128
	seed       = 1
)

// A bench holds what the parts share, and what they have found.
type bench struct {
	chorus, python string
	long           string // the file of long pairs
	threads        int
	rounds         int
	dir            string // temporary
	data           string // the prepared pairs
	versions       map[string]string

	matrixRate float64               // FLOP/s
	presetRuns map[string]*chorusRun // each preset's fastest
	rows       []row
	tables     []string
}

// A part measures some rows, or one table.
type part struct {
	name     string
	packages []string // of Python's
	measure  func(context.Context, *bench) error
}

var parts = []part{
	{"tiny", []string{"torch"}, presetTrial("tiny").compare},
	{"small", []string{"torch"}, presetTrial("small").compare},
	{"paper", []string{"torch"}, presetTrial("paper").compare},
	{"dynamic", []string{"torch", "scipy"}, dynamicTrial.compare},
	{"memory", []string{"torch"}, compareMemory},
	{"actors", nil, compareBareLoop},
	{"translation", []string{"torch", "transformers"}, compareTranslation},
	{"assignment", nil, compareSolvers},
	{"components", nil, growComponents},
	{"length", nil, growLength},
	{"size", nil, growSize},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	b := bench{threads: runtime.GOMAXPROCS(0), versions: map[string]string{}, presetRuns: map[string]*chorusRun{}}
	flag.StringVar(&b.chorus, "chorus", "bin/chorus", "the chorus program, built from the same source as this one")
	flag.StringVar(&b.python, "python", "python3", "a Python that has PyTorch, and without -gpu also scipy and transformers")
	flag.IntVar(&b.rounds, "rounds", 2, "each side's turns; the part actors takes eight times as many")
	flag.StringVar(&b.long, "long", "", "pairs as long as those of news, for the part memory, or with -gpu for translation")
	pairs := flag.String("data", "", "a file or folder of Chinese-English pairs")
	wanted := flag.String("parts", "", "what to measure, of "+strings.Join(names, ",")+", or with -gpu of "+strings.Join(gpuParts, ",")+" (default: all)")
	onGPU := flag.Bool("gpu", false, "compare on the first card; -chorus must be chorus-cuda")
	card := gpuBench{bench: &b}
	card.register()
	flag.Parse()
	if *pairs == "" || b.rounds < 1 || flag.NArg() > 0 {
		log.Fatal("give -data FILE, at least one round and no other arguments; -h lists the flags")
	}

	if card.pairs = *pairs; *onGPU {
		names = gpuParts
	}
	chosenNames := strings.Split(cmp.Or(*wanted, strings.Join(names, ",")), ",")
	for _, name := range chosenNames {
		if !slices.Contains(names, name) {
			log.Fatalf("-parts has %q, but takes only %s", name, strings.Join(names, ", "))
		}
	}

	packages := []string{"torch"}
	compare := func(ctx context.Context) error { return card.compare(ctx, chosenNames) }
	if !*onGPU {
		packages = nil
		var chosen []part
		for _, name := range chosenNames {
			i := slices.Index(names, name)
			if _, err := os.Stat(b.long); name == "memory" && err != nil {
				log.Fatalf("the part memory needs -long FILE, with pairs as long as those of news: %v", err)
			}
			chosen, packages = append(chosen, parts[i]), append(packages, parts[i].packages...)
		}
		compare = func(ctx context.Context) error { return b.compareCPU(ctx, *pairs, chosen) }
	}
	if err := b.run(packages, compare); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(packages []string, compare func(context.Context) error) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "chorus-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := os.CopyFS(b.dir, scripts); err != nil {
		return err
	}
	if err := b.findPackages(ctx, packages); err != nil {
		return err
	}
	return compare(ctx)
}

func (b *bench) compareCPU(ctx context.Context, pairs string, chosen []part) (err error) {
	if b.data, err = b.prepare(ctx, pairs, "--preset", "tiny"); err != nil {
		return err
	}
	for _, p := range chosen {
		start := time.Now()
		if failure := p.measure(ctx, b); failure != nil {
			log.Printf("%s: %v", p.name, failure)
			err = errors.Join(err, fmt.Errorf("the part %s was not measured", p.name))
		}
		if ctx.Err() != nil {
			break
		}
		log.Printf("%s took %s", p.name, time.Since(start).Round(time.Second))
	}
	fmt.Print(b.report())
	return errors.Join(err, ctx.Err(), verdict(b.rows, b.matrixRate))
}
