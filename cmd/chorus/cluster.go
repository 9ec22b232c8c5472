package main

import (
	"os"

	"github.com/spf13/pflag"
)

// clusterFlag names a running cluster.
type clusterFlag struct {
	file string
}

func (c *clusterFlag) register(flags *pflag.FlagSet) {
	flags.StringVar(&c.file, "cluster", os.Getenv("CHORUS_CLUSTER"), "the `file` that describes a running cluster, or $CHORUS_CLUSTER")
}
