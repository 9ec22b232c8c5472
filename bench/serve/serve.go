// Package serve compares chorus serve, under many clients, with chorus translate on a file.
// Then it overloads the server and watches its memory. It prints Markdown.
//
//	go run ./bench serve -chorus bin/chorus -model MODEL -sentences test.zh
package serve

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"chorus/bench/harness"
	"chorus/bench/must"
)

type bench struct {
	*harness.Bench
	model, sentences              string
	count, rounds, clients, flood int
	floodTime                     time.Duration
}

// Command declares the flags, and returns the benchmark.
func Command(h *harness.Bench) func() {
	b := &bench{Bench: h}
	flag.StringVar(&b.model, "model", "", "a MODEL or RUN")
	flag.StringVar(&b.sentences, "sentences", "", "a file with a sentence on each line")
	flag.IntVar(&b.count, "n", 2000, "sentences in a round; a shorter file is repeated")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each way to translate")
	flag.IntVar(&b.clients, "clients", 64, "clients at once")
	flag.IntVar(&b.flood, "overload-clients", 512, "clients at once in the overload")
	flag.DurationVar(&b.floodTime, "overload", 24*time.Second, "the length of the overload")
	return b.run
}

func (b *bench) run() {
	if b.model == "" || b.sentences == "" || min(b.count, b.rounds, b.clients, b.flood) < 1 {
		must.Failf("give -model and -sentences, and counts above 0")
	}
	lines := b.readSentences()
	command := b.Command("serve", b.model, "--listen", "127.0.0.1:0")
	command.Env = append(os.Environ(), "CHORUS_API_KEY=")
	stdout := must.Get(command.StdoutPipe())
	server := b.Start(command)
	err := must.Catch(func() {
		url, err := bufio.NewReader(stdout).ReadString('\n')
		if err != nil {
			must.Failf("the server did not start: %w", err)
		}
		l := newLoad(strings.TrimSpace(url), lines)
		b.compare(l, lines)
		b.overload(l)
	})
	must.Do(errors.Join(err, server.Stop(syscall.SIGTERM)))
}

func (b *bench) readSentences() []string {
	text := must.Get(os.ReadFile(b.sentences))
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) == 0 {
		must.Failf("%s has no sentence", b.sentences)
	}
	return slices.Repeat(lines, b.count/len(lines)+1)[:b.count]
}

// A cost is in seconds.
type cost struct{ wall, cpu float64 }

// translateFile reads from a file, since a pipe would make translate's batches smaller.
func (b *bench) translateFile(lines []string) (translations []string, spent cost) {
	file := must.Get(os.CreateTemp(b.Dir, "sentences-"))
	defer func() { _ = file.Close() }()
	must.Get(file.WriteAt([]byte(strings.Join(lines, "\n")+"\n"), 0))
	command := b.Command("translate", b.model)
	command.Stdin = file
	start := time.Now()
	output := harness.Output(command)
	spent = cost{time.Since(start).Seconds(), (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()}
	return strings.Split(string(output), "\n"), spent
}

func (b *bench) compare(l *load, lines []string) {
	fmt.Printf("| Round | translate, sentences/s | serve, %d clients | Share | CPU seconds: translate | server | clients | Lines in a batch | Latency: median | 99%% |\n", b.clients)
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	var shares []float64
	for round := range b.rounds {
		_, loading := b.translateFile(nil) // which the server does not pay in a round
		var file cost
		l.want, file = b.translateFile(lines)
		file = cost{file.wall - loading.wall, file.cpu - loading.cpu}

		before := l.metrics()
		start, startCPU := time.Now(), ownCPU()
		latencies := l.sendEachOnce(b.clients)
		served := cost{time.Since(start).Seconds(), ownCPU() - startCPU}
		after := l.metrics()
		grown := func(name string) float64 { return after[name] - before[name] }
		slices.Sort(latencies)
		n := float64(len(lines))
		shares = append(shares, 100*file.wall/served.wall)
		fmt.Printf("| %d | %.0f | %.0f | %.0f%% | %.2f | %.2f | %.2f | %.1f | %d ms | %d ms |\n", round+1, n/file.wall, n/served.wall, shares[round],
			file.cpu, grown("process_cpu_seconds_total"), served.cpu, n/grown("chorus_serve_batch_lines_count"),
			latencies[len(lines)/2].Milliseconds(), latencies[len(lines)*99/100].Milliseconds())
	}
	fmt.Printf("\nThe median share is %.0f%%. All %d answers were translate's.\n\n", harness.Quantile(shares, 0.5), b.rounds*len(lines))
}

func ownCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
