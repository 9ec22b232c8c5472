package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"chorus/cluster"
	"chorus/gpu"
	"chorus/internal/roles"
	"chorus/internal/transfer"
)

// newHost lets the roles on a node use its devices, and share tensors with other nodes.
func newHost(node *cluster.Node, devices []gpu.Device) *roles.Host {
	host := &roles.Host{Exchange: transfer.Exchange{Node: node.ID(), Now: time.Now}, Devices: devices}
	host.Fetch = func(ctx context.Context, peer, name string, offset, length int64, take func(int64, []byte)) error {
		err := node.Pull(ctx, peer, name, offset, length, take)
		if errors.Is(err, cluster.ErrGone) {
			return fmt.Errorf("%w: %w", transfer.ErrGone, err)
		}
		return err
	}
	node.Share(host.Read)
	return host
}

// startHost starts a run's host actor. In each term, that starts the workers, components
// and shards that the coordinator places on this node.
func (a *Agent) startHost(r *servedRun) error {
	return r.host.Start(roles.HostName, 0, func() roles.Role { return a.host.Role(r.id, r.placed) })
}
