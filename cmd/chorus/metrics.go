package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/pflag"

	"chorus/cluster"
	"chorus/internal/console"
	"chorus/internal/monitor"
)

// metricsFlag offers Prometheus metrics. Its methods do nothing unless it was given.
type metricsFlag struct {
	address  string
	listener net.Listener
}

func (m *metricsFlag) register(flags *pflag.FlagSet) {
	flags.StringVar(&m.address, "metrics", "", "serve Prometheus metrics at `[HOST:]PORT`; the host defaults to loopback")
}

// listen comes first, so that a port in use is found before any work is done.
func (m *metricsFlag) listen() (err error) {
	if m.address == "" {
		return nil
	}
	host, port := "", m.address
	if strings.Contains(m.address, ":") {
		host, port, err = net.SplitHostPort(m.address)
	}
	if err == nil {
		m.listener, err = net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	}
	if err != nil {
		return fmt.Errorf("cannot serve metrics at %s: %w: give --metrics a free PORT or HOST:PORT", m.address, err)
	}
	notice(fmt.Sprintf("metrics are at http://%s/metrics", m.listener.Addr()))
	return nil
}

func (m *metricsFlag) serveNode(node *cluster.Node) {
	connect := func(context.Context) (monitor.Client, error) { return console.On(node), nil }
	m.serve(connect, func(id string) bool { return id == node.ID() })
}

// serveTraining reports a node too, unless the run is a cluster's.
func (m *metricsFlag) serveTraining(clusterFile, runDir string) {
	connect := func(ctx context.Context) (monitor.Client, error) {
		return console.Connect(ctx, cmp.Or(clusterFile, runDir))
	}
	m.serve(connect, func(string) bool { return clusterFile == "" })
}

func (m *metricsFlag) serve(connect func(context.Context) (monitor.Client, error), isHere func(nodeID string) bool) {
	if m.listener != nil {
		go monitor.Serve(m.listener, connect, isHere)
	}
}

func (m *metricsFlag) close() {
	if m.listener != nil {
		_ = m.listener.Close()
	}
}
