package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"

	"chorus/actors"
)

// clusterFlag names a running cluster.
type clusterFlag struct {
	file string
}

func (c *clusterFlag) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.file, "cluster", os.Getenv("CHORUS_CLUSTER"), "the `file` that describes a running cluster, or $CHORUS_CLUSTER")
}

func (c *clusterFlag) connect(ctx context.Context) (client *actors.Client, disconnect func() error, err error) {
	if client, err = actors.Connect(ctx, c.file); err != nil {
		return nil, nil, err
	}
	return client, func() error {
		client.Close()
		return nil
	}, nil
}

// startClusterOfOne starts a node inside this process, and a client of it.
func (t *training) startClusterOfOne(ctx context.Context) (client *actors.Client, stop func() error, err error) {
	devices, err := t.device.open(allCards)
	if err != nil {
		return nil, nil, err
	}
	if client, err = actors.StartLocal(ctx, devices); err != nil {
		return nil, nil, errors.Join(err, closeDevices(devices))
	}
	t.own = client.Node
	return client, func() error {
		client.Close()
		return closeDevices(devices)
	}, nil
}
