// Bench measures Chorus, with a subcommand for each benchmark. Each package below this one says what it measures.
//
//	go run ./bench speed|serve|cluster|topics|align|prepare [FLAGS]
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"chorus/bench/align"
	"chorus/bench/cluster"
	"chorus/bench/harness"
	"chorus/bench/prepare"
	"chorus/bench/serve"
	"chorus/bench/speed"
	"chorus/bench/topics"
)

// Each declares its flags, and returns the function that measures once they are parsed.
var benchmarks = map[string]func(*harness.Bench) func(context.Context) error{
	"speed": speed.Command, "serve": serve.Command, "cluster": cluster.Command,
	"topics": topics.Command, "align": align.Command, "prepare": prepare.Command,
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) (err error) {
	if len(args) == 0 || benchmarks[args[0]] == nil {
		return errors.New("name a benchmark: speed, serve, cluster, topics, align or prepare; -h after it lists its flags")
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
