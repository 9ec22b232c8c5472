// Bench measures Chorus, with a subcommand for each benchmark. Each package below this one says what it measures.
//
//	go run ./bench speed|serve|cluster|topics|align|prepare [FLAGS]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"chorus/bench/harness"
	"chorus/bench/speed"
)

// Each declares its flags, and returns the function that measures once they are parsed.
var benchmarks = map[string]func(*harness.Bench) func(context.Context) error{"speed": speed.Command}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) (err error) {
	if len(args) == 0 || benchmarks[args[0]] == nil {
		return fmt.Errorf("name one of the benchmarks %v; -h after it lists its flags", slices.Sorted(maps.Keys(benchmarks)))
	}
	var b harness.Bench
	measure := benchmarks[args[0]](&b)
	if err := flag.CommandLine.Parse(args[1:]); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.Dir, err = os.MkdirTemp("", "chorus-bench-"); err != nil {
		return err
	}
	return errors.Join(measure(ctx), os.RemoveAll(b.Dir))
}
