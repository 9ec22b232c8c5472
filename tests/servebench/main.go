// Command servebench compares chorus serve, under many clients, with chorus translate on a file.
// Then it overloads the server and watches its memory. It prints Markdown.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

var (
	chorus    = flag.String("chorus", "bin/chorus", "the program")
	model     = flag.String("model", "", "a MODEL or RUN")
	sentences = flag.String("sentences", "", "a file with a sentence on each line")
	count     = flag.Int("n", 2000, "sentences in a round; a shorter file is repeated")
	rounds    = flag.Int("rounds", 3, "rounds of each way to translate")
	clients   = flag.Int("clients", 64, "clients at once")
	flood     = flag.Int("overload-clients", 512, "clients at once in the overload")
	floodTime = flag.Duration("overload", 24*time.Second, "the length of the overload")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "servebench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	if *model == "" || *sentences == "" || min(*count, *rounds, *clients, *flood) < 1 {
		return errors.New("give -model and -sentences, and counts above 0")
	}
	lines, err := readSentences()
	if err != nil {
		return err
	}
	server := exec.Command(*chorus, "serve", *model, "--listen", "127.0.0.1:0")
	server.Stderr, server.Env = os.Stderr, append(os.Environ(), "CHORUS_API_KEY=")
	stdout, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(syscall.SIGTERM), server.Wait()) }()
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return fmt.Errorf("the server did not start: %w", err)
	}
	l, err := newLoad(strings.TrimSpace(url), lines)
	if err != nil {
		return err
	}
	if err := compare(l, lines); err != nil {
		return err
	}
	return overload(l)
}

func readSentences() ([]string, error) {
	text, err := os.ReadFile(*sentences)
	if err != nil {
		return nil, err
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s has no sentence", *sentences)
	}
	return slices.Repeat(lines, *count/len(lines)+1)[:*count], nil
}

// A cost is in seconds.
type cost struct{ wall, cpu float64 }

// translateFile reads from a file, since a pipe would make translate's batches smaller.
func translateFile(lines []string) (translations []string, spent cost, err error) {
	file, err := os.CreateTemp("", "servebench-")
	if err != nil {
		return nil, spent, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	if _, err := file.WriteAt([]byte(strings.Join(lines, "\n")+"\n"), 0); err != nil {
		return nil, spent, err
	}
	var out bytes.Buffer
	command := exec.Command(*chorus, "translate", *model)
	command.Stdin, command.Stdout, command.Stderr = file, &out, os.Stderr
	start := time.Now()
	if err := command.Run(); err != nil {
		return nil, spent, err
	}
	spent = cost{time.Since(start).Seconds(), (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()}
	return strings.Split(out.String(), "\n"), spent, nil
}

func compare(l *load, lines []string) error {
	fmt.Printf("| Round | translate, sentences/s | serve, %d clients | Share | CPU seconds: translate | server | clients | Lines in a batch | Latency: median | 99%% |\n", *clients)
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	var shares []float64
	for round := range *rounds {
		_, loading, err := translateFile(nil) // which the server does not pay in a round
		if err != nil {
			return err
		}
		var file cost
		if l.want, file, err = translateFile(lines); err != nil {
			return err
		}
		file = cost{file.wall - loading.wall, file.cpu - loading.cpu}

		before, err := l.metrics()
		if err != nil {
			return err
		}
		start, startCPU := time.Now(), ownCPU()
		latencies, err := l.sendEachOnce(*clients)
		if err != nil {
			return err
		}
		served := cost{time.Since(start).Seconds(), ownCPU() - startCPU}
		after, err := l.metrics()
		if err != nil {
			return err
		}
		grown := func(name string) float64 { return after[name] - before[name] }
		slices.Sort(latencies)
		n := float64(len(lines))
		shares = append(shares, 100*file.wall/served.wall)
		fmt.Printf("| %d | %.0f | %.0f | %.0f%% | %.2f | %.2f | %.2f | %.1f | %d ms | %d ms |\n", round+1, n/file.wall, n/served.wall, shares[round],
			file.cpu, grown("process_cpu_seconds_total"), served.cpu, n/grown("chorus_serve_batch_lines_count"),
			latencies[len(lines)/2].Milliseconds(), latencies[len(lines)*99/100].Milliseconds())
	}
	slices.Sort(shares)
	fmt.Printf("\nThe median share is %.0f%%. All %d answers were translate's.\n\n", (shares[*rounds/2]+shares[(*rounds-1)/2])/2, *rounds*len(lines))
	return nil
}

func ownCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
