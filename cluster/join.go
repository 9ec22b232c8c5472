package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	rejoinInterval = 500 * time.Millisecond
	rejoinsAtOnce  = 16
	// The pause before another try at a peer that answered but is still not listed. It has
	// another address, is not admitted, or has yet to refute its death.
	answeredPause = 2 * time.Second
	// Once a peer has let a newcomer in, or after this long, the start waits for no other.
	firstJoinTimeout = 2 * streamTimeout
)

var (
	errOtherKey = errors.New("has another key: copy the cluster's key file to this host")
	errListed   = errors.New("is listed already")
)

// joinAll makes the first attempt on each peer, and leaves the rest to rejoin.
func (g *gossip) joinAll(ctx context.Context, peers []endpoint) error {
	results := make(chan error, len(peers))
	for _, peer := range peers {
		g.rejoining.Go(func() {
			err := g.join(peer)
			if err != nil && !errors.Is(err, errListed) && !errors.Is(err, errOtherKey) && g.ctx.Err() == nil {
				g.log.seldom("reach "+peer.String(), "cannot reach %s yet, and will keep trying", peer)
			}
			results <- err
		})
	}
	var refused error
	timeout := time.After(firstJoinTimeout)
	for waiting := len(peers); waiting > 0 && len(g.roster.live()) == 1; waiting-- {
		select {
		case err := <-results:
			if reason := g.refusal.Load(); err == nil && reason != nil {
				refused = *reason
			} else if errors.Is(err, errOtherKey) {
				refused = cmp.Or(refused, err)
			}
		case <-timeout:
			waiting = 0
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if refused != nil && len(g.roster.live()) == 1 {
		return refused
	}
	// Admit need not be transitive, so one peer may have let this node in though another is refused.
	if reason := g.refusal.Load(); reason != nil && len(g.roster.live()) > 1 {
		return *reason
	}
	g.rejoining.Go(func() { g.rejoin(peers) })
	return nil
}

// join exchanges all that is known with a peer, unless it is listed.
func (g *gossip) join(peer endpoint) error {
	addresses, err := peer.resolve(g.ctx)
	if err != nil {
		return err
	}
	occupied := g.roster.occupied()
	var missing []string
	for _, address := range addresses {
		if !occupied[address.String()] {
			missing = append(missing, address.String())
		}
	}
	if len(missing) < len(addresses) {
		return errListed
	}
	_, err = g.list.Join(missing)
	// Memberlist gives its errors as text alone.
	if err != nil && strings.Contains(err.Error(), "could decrypt") {
		err = fmt.Errorf("the node at %s %w", peer, errOtherKey)
		g.log.seldom("key "+peer.String(), "%v", err)
	}
	return err
}

// rejoin keeps trying the Join peers and every address that has had a node, since
// memberlist gives up on the dead, and a node that restarts may know nobody.
func (g *gossip) rejoin(peers []endpoint) {
	var attempts sync.Map // the peers being tried
	slots := make(chan struct{}, rejoinsAtOnce)
	for sleep(g.ctx, rejoinInterval) {
		for _, peer := range g.absent(peers) {
			if len(slots) == cap(slots) {
				break
			}
			if _, busy := attempts.LoadOrStore(peer, true); busy {
				continue
			}
			slots <- struct{}{}
			g.rejoining.Go(func() {
				defer attempts.Delete(peer)
				err := g.join(peer)
				<-slots
				answered := err == nil || errors.Is(err, errListed) || errors.Is(err, errOtherKey)
				if answered && !g.roster.occupied()[peer.String()] {
					sleep(g.ctx, answeredPause)
				}
			})
		}
	}
}

// absent returns, in a random order, the addresses at which no live node is listed.
func (g *gossip) absent(peers []endpoint) []endpoint {
	occupied := g.roster.occupied()
	candidates := slices.Clone(peers)
	for address := range occupied {
		if peer, err := parseEndpoint(address, 0); err == nil {
			candidates = append(candidates, peer)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(peer endpoint) bool { return occupied[peer.String()] })
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	return candidates
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
