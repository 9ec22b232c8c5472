package cluster

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// A node is suspected when it misses a probe, and has suspicionProbes intervals to
// deny it. So only one that is silent for 1.75 s is declared dead. Beyond ten nodes
// memberlist multiplies this by the logarithm of their number.
const (
	probeInterval   = 250 * time.Millisecond
	suspicionProbes = 6

	streamTimeout = 2 * time.Second
	leaveTimeout  = 500 * time.Millisecond
)

// The first byte of a node's gossiped description says which NATS it uses.
const (
	usesEmbedded byte = iota
	usesExternal
)

// gossip keeps the roster up to date. It is memberlist's delegate.
type gossip struct {
	transport *gossipTransport
	list      *memberlist.Memberlist
	advertise netip.AddrPort
	roster    *roster
	log       *logger
	meta      []byte
	admit     func([]byte) error
	refusal   atomic.Pointer[error] // the latest

	ctx       context.Context
	cancel    context.CancelFunc
	rejoining sync.WaitGroup
}

func listenForGossip(bind, advertise netip.AddrPort, roster *roster, log *logger) (*gossip, error) {
	transport, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{
		BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: stdlog.New(gossipLog{log}, "", 0),
	})
	if err != nil {
		return nil, fmt.Errorf("%w for gossip: %w", errListen, err)
	}
	g := &gossip{advertise: advertise, roster: roster, log: log}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.transport = &gossipTransport{transport, g.ctx}
	return g, nil
}

func (g *gossip) start(ctx context.Context, c Config, key *Key, join []endpoint) (err error) {
	g.admit, g.meta = c.Admit, append([]byte{usesEmbedded}, c.Meta...)
	if c.NATS.URL != "" {
		g.meta[0] = usesExternal
	}
	config := memberlist.DefaultLANConfig()
	config.Name, config.SecretKey, config.Transport = g.roster.self, key.gossipKey(), g.transport
	config.AdvertiseAddr, config.AdvertisePort = g.advertise.Addr().String(), int(g.advertise.Port())
	config.Delegate, config.Events, config.Alive = g, g, g
	config.Logger = stdlog.New(gossipLog{g.log}, "", 0)
	config.ProbeInterval, config.ProbeTimeout, config.GossipInterval = probeInterval, probeInterval/2, 100*time.Millisecond
	config.SuspicionMult, config.SuspicionMaxTimeoutMult, config.AwarenessMaxMultiplier = suspicionProbes, 2, 4
	config.TCPTimeout, config.PushPullInterval = streamTimeout, 5*time.Second
	if g.list, err = memberlist.Create(config); err != nil {
		return fmt.Errorf("cannot start gossip: %w", err)
	}
	return g.joinAll(ctx, join)
}

func (g *gossip) close(graceful bool) {
	g.cancel()
	if g.list == nil {
		// The transport cannot shut down until its pending packets and streams have been read.
		done := make(chan error)
		go func() { done <- g.transport.Shutdown() }()
		for {
			select {
			case <-g.transport.PacketCh():
			case connection := <-g.transport.StreamCh():
				_ = connection.Close()
			case <-done:
				return
			}
		}
	}
	g.rejoining.Wait()
	if graceful {
		_ = g.list.Leave(leaveTimeout) // peers that miss it find out by probing
	}
	_ = g.list.Shutdown()
	// Shutdown does not wait for a probe, and probes last longer while this node's health score is bad.
	time.Sleep(time.Duration(g.list.GetHealthScore()) * probeInterval)
}

func (g *gossip) NodeMeta(int) []byte             { return g.meta }
func (g *gossip) NotifyMsg([]byte)                {}
func (g *gossip) GetBroadcasts(int, int) [][]byte { return nil }
func (g *gossip) LocalState(bool) []byte          { return nil }
func (g *gossip) MergeRemoteState([]byte, bool)   {}
func (g *gossip) NotifyUpdate(*memberlist.Node)   {}

func (g *gossip) NotifyJoin(peer *memberlist.Node) {
	g.roster.set(peer.Name, peer.Address(), joined)
}

func (g *gossip) NotifyLeave(peer *memberlist.Node) {
	if peer.Name != g.roster.self {
		g.roster.set(peer.Name, peer.Address(), gone)
	}
}

// NotifyAlive is asked before a peer is listed.
func (g *gossip) NotifyAlive(peer *memberlist.Node) (err error) {
	switch {
	case peer.Name == g.roster.self:
	case len(peer.Meta) == 0 || peer.Meta[0] != g.meta[0]:
		err = errors.New("only one of them uses an external NATS: give all nodes the same")
	case g.admit != nil:
		err = g.admit(peer.Meta[1:])
	}
	if err != nil {
		err = fmt.Errorf("node %s (%s) cannot be in one cluster with this one: %w", peer.Name, peer.Address(), err)
		g.refusal.Store(&err)
		g.log.seldom("admit "+peer.Name, "%v", err)
	}
	return err
}

// gossipTransport ends its outgoing streams when the node closes, so that a
// frozen peer does not hold that up.
type gossipTransport struct {
	*memberlist.NetTransport
	ctx context.Context
}

func (t *gossipTransport) DialAddressTimeout(peer memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return dialer{t.ctx, timeout}.Dial("tcp", peer.Addr)
}

// gossipLog picks the refusals out of memberlist's log.
type gossipLog struct{ log *logger }

func (l gossipLog) Write(line []byte) (int, error) {
	if text, from, found := strings.Cut(string(line), " from="); found && strings.Contains(text, "crypt") {
		host, _, _ := net.SplitHostPort(strings.TrimSpace(from))
		l.log.seldom("gossip "+host, "refused gossip from %s, which has no key or another one", host)
	}
	return len(line), nil
}
