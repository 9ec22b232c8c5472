package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"chorus/cluster"
	"chorus/gpu"
	"chorus/internal/step"
)

// newHost lets the roles on a node use its devices, and share tensors with other nodes.
func newHost(node *cluster.Node, devices []gpu.Device) *step.Host {
	host := &step.Host{Node: node.ID(), Devices: devices, Now: time.Now}
	host.Pull = func(ctx context.Context, peer, name string, offset, length int64, take func(int64, []byte)) error {
		err := node.Pull(ctx, peer, name, offset, length, take)
		if errors.Is(err, cluster.ErrGone) {
			return fmt.Errorf("%w: %w", step.ErrGone, err)
		}
		return err
	}
	node.Share(host.Read)
	return host
}

// startHost starts a run's host actor. In each term, that starts the workers, components
// and shards that the coordinator places on this node.
func (a *Agent) startHost(r *servedRun) error {
	return r.host.Start(step.HostName, 0, func() step.Role { return a.host.Role(r.id, r.placed) })
}
