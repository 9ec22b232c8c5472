package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"chorus/actors"
	"chorus/cluster"
	"chorus/gpu"
	"chorus/internal/console"
)

const maxNodeName = 100

type nodeFlags struct {
	clusterFile string
	config      cluster.Config
	device      deviceFlags
	metrics     metricsFlag
	name        string
}

func newNodeCommand() *cobra.Command {
	n := &nodeFlags{}
	command := &cobra.Command{
		Use:   "node --key FILE [--join HOST:PORT]",
		Short: "Run a node of a cluster",
		Long: `Run a node of a cluster, until it is drained or gets a signal. It then leaves with no
step lost.

Every node needs the same key file, which "chorus node new-key FILE" makes. A node
listens on three ports from that of --bind on: gossip, NATS clients and NATS routes.`,
		Args: operands(0, 0),
		RunE: func(*cobra.Command, []string) error { return interruptible("the node had not started", n.serve) },
	}
	flags, c := command.Flags(), &n.config
	flags.SortFlags = false
	flags.StringVar(&c.Key, "key", "", "the cluster's key `file`")
	flags.StringSliceVar(&c.Join, "join", nil, "`HOST:PORT` of any other node; may be repeated")
	addClusterFlag(flags, &n.clusterFile)
	flags.StringVar(&c.Bind, "bind", "0.0.0.0", fmt.Sprintf("`HOST[:PORT]` to listen on; the port defaults to %d, and 0 picks one", cluster.DefaultPort))
	flags.StringVar(&c.Advertise, "advertise", "", "`HOST[:PORT]` at which others reach this node (default the address that it binds)")
	flags.StringVar(&n.name, "name", "", "what people call this node (default its address)")
	n.device.register(flags)
	flags.Lookup("device").Usage += "; none for a node that only coordinates"
	n.metrics.register(flags)
	flags.StringVar(&c.NATS.URL, "nats", "", "use the NATS cluster at this `URL`, over TLS, instead of an embedded server")
	flags.StringVar(&c.NATS.Creds, "nats-creds", "", "its credentials `file`")
	flags.StringVar(&c.NATS.CA, "nats-ca", "", "the `file` of its certificate authority")
	flags.StringVar(&c.NATS.Cert, "nats-cert", "", "a client certificate `file` for it")
	flags.StringVar(&c.NATS.Key, "nats-key", "", "that certificate's key `file`")

	command.AddCommand(&cobra.Command{
		Use: "new-key FILE", Short: "Make the key file of a new cluster", Args: operands(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return cluster.CreateKey(args[0]) },
	}, newCredentialsCommand())
	return command
}

func addClusterFlag(flags *pflag.FlagSet, file *string) {
	flags.StringVar(file, "cluster", os.Getenv("CHORUS_CLUSTER"), "the `file` that describes a running cluster, or $CHORUS_CLUSTER")
}

// configure lets the flags overrule the cluster file.
func (n *nodeFlags) configure() error {
	if len(n.name) > maxNodeName || !utf8.ValidString(n.name) || strings.ContainsFunc(n.name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return fmt.Errorf("name must be one line of at most %d bytes of UTF-8, with no control character", maxNodeName)
	}
	c := &n.config
	if n.clusterFile != "" {
		file, err := cluster.ReadFile(n.clusterFile)
		if err != nil {
			return err
		}
		c.Key, c.Join = cmp.Or(c.Key, file.Key), append(c.Join, file.Join...)
		for given, stored := range map[*string]string{
			&c.NATS.URL: file.NATS.URL, &c.NATS.Creds: file.NATS.Creds, &c.NATS.CA: file.NATS.CA, &c.NATS.Cert: file.NATS.Cert, &c.NATS.Key: file.NATS.Key,
		} {
			*given = cmp.Or(*given, stored)
		}
	}
	if c.Key == "" {
		return errors.New("a node needs the cluster's key: give --key FILE or --cluster FILE. For a new cluster, chorus node new-key FILE makes one")
	}
	return nil
}

func logLine(text string) { notice(time.Now().Format("2006-01-02 15:04:05.000 ") + oneLine(text)) }

func (n *nodeFlags) serve(ctx context.Context) (err error) {
	if err := n.configure(); err != nil {
		return err
	}
	if err := n.metrics.listen(); err != nil {
		return err
	}
	defer n.metrics.close()
	var devices []gpu.Device
	if !strings.EqualFold(n.device.name, "none") {
		if devices, err = n.device.open(allCards); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, closeDevices(devices)) }()
	return actors.RunNode(ctx, n.config, n.name, devices, logLine, n.metrics.serveNode)
}

func newCredentialsCommand() *cobra.Command {
	var target string
	command := &cobra.Command{
		Use: "credentials --cluster FILE|RUN DIR", Short: "Write the TLS files with which any NATS client can call the admin service", Args: operands(1, 1),
		Long: `Write the TLS files with which any NATS client can call the admin service, and print
the variables that point the nats command to them. They open all that the key does.`,
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			url, err := console.WriteCredentials(command.Context(), target, dir)
			if err != nil {
				return err
			}
			path := func(name string) string { return shellQuoted(filepath.Join(dir, name)) }
			_, err = fmt.Printf("export NATS_URL=%s NATS_CA=%s NATS_CERT=%s NATS_KEY=%s\n",
				shellQuoted(url), path(cluster.AuthorityFile), path(cluster.CertificateFile), path(cluster.PrivateKeyFile))
			return err
		},
	}
	addClusterFlag(command.Flags(), &target)
	return command
}

func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
