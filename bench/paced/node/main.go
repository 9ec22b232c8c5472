// Node is chorus node with paced devices. It takes that command's words, so that a benchmark can start either:
//
//	go run ./bench/paced/node node --cluster FILE --bind HOST[:PORT] --name NAME
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"chorus/actors"
	"chorus/bench/paced"
	"chorus/cluster"
	"chorus/gpu"
)

func main() {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	path := pflag.String("cluster", "", "the `file` that describes the cluster")
	bind := pflag.String("bind", "127.0.0.1:0", "`HOST[:PORT]` to listen on")
	name := pflag.String("name", "", "what people call this node (default its address)")
	cards := pflag.Int("cards", 1, "how many paced devices it has")
	if pflag.Parse(); *path == "" || *cards < 1 || !slices.Equal(pflag.Args(), []string{"node"}) {
		return errors.New("give the word node, --cluster FILE and at least one card; -h lists the flags")
	}
	file, err := cluster.ReadFile(*path)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config := cluster.Config{File: file, Bind: *bind}
	devices := make([]gpu.Device, *cards)
	for i := range devices {
		devices[i] = new(paced.Device)
	}
	return actors.RunNode(ctx, config, *name, devices, func(line string) { log.Print(line) }, func(*cluster.Node) {})
}
