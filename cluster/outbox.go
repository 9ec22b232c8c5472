package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"chorus/messages"
)

const (
	maxQueuedBytes = 64 << 20
	flushTimeout   = 2 * time.Second
)

var errBacklog = errors.New("too much is waiting to be sent")

// The outbox queues messages so that Send never blocks, as a write to the connection
// does while its server is frozen.
type outbox struct {
	queue chan outgoing
	room  *semaphore.Weighted
}

// outgoing is a short message, or else a mark that is closed when its turn comes.
type outgoing struct {
	to   string
	data []byte
	mark chan struct{}
}

func (n *Node) startOutbox() {
	n.outbox = outbox{make(chan outgoing, queueLength), semaphore.NewWeighted(maxQueuedBytes)}
	consume(n, n.outbox.queue, func(out outgoing) {
		if out.mark != nil {
			close(out.mark)
			return
		}
		n.reportLost(out.to, n.connection.Publish(n.actorSubject(out.to), out.data))
		n.outbox.room.Release(int64(len(out.data)))
	})
}

// Send sends an envelope to the address that it names. It never waits for a peer,
// and the message may be lost. Short messages keep their order; one that is longer
// than a chunk, up to 1 GiB, goes in the background and may be overtaken.
func (n *Node) Send(envelope *messages.Envelope) {
	node, name := messages.SplitAddress(envelope.To)
	err := cmp.Or(checkName(node), checkName(name))
	if err == nil {
		if size := int64(proto.Size(envelope)); size > n.pulls.chunkSize {
			err = n.sendLong(envelope, size)
		} else {
			err = n.sendShort(envelope)
		}
	}
	n.reportLost(envelope.To, err)
}

func (n *Node) sendShort(envelope *messages.Envelope) error {
	data, err := proto.Marshal(envelope)
	if err != nil {
		return err
	}
	if !n.outbox.room.TryAcquire(int64(len(data))) {
		return errBacklog
	}
	if !trySend(n.outbox.queue, outgoing{to: envelope.To, data: data}) {
		n.outbox.room.Release(int64(len(data)))
		return errBacklog
	}
	return nil
}

func (n *Node) reportLost(to string, err error) {
	if err != nil {
		node, name := messages.SplitAddress(to)
		n.log.seldom("send "+node, "lost a message to %q on %s: %v", name, n.roster.describe(node), err)
	}
}

// Flush waits for up to 2 s, until the short messages that were sent have reached
// the server and the long ones have been taken.
func (n *Node) Flush() {
	deadline := time.Now().Add(flushTimeout)
	n.flushShort(deadline)
	for _, ended := range n.long.unfinished() {
		select {
		case <-ended:
		case <-time.After(time.Until(deadline)):
			return
		}
	}
}

func (n *Node) flushShort(deadline time.Time) {
	ctx, cancel := context.WithDeadline(n.ctx, deadline)
	defer cancel()
	mark := make(chan struct{})
	select {
	case n.outbox.queue <- outgoing{mark: mark}:
	case <-ctx.Done():
	}
	select {
	case <-mark:
		_ = n.connection.FlushWithContext(ctx) // what has not arrived by then counts as lost
	case <-ctx.Done():
	}
}
