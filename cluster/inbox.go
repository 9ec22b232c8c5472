package cluster

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"chorus/messages"
)

const queueLength = 1 << 14

// startInbox takes a node's own envelopes and those to all nodes through one queue,
// which keeps them in order.
func (n *Node) startInbox() error {
	n.incoming = make(chan *nats.Msg, queueLength)
	consume(n, n.incoming, func(message *nats.Msg) {
		if message.Header.Get(ownerHeader) != "" {
			n.fetchLong(message.Header)
		} else {
			n.deliver(message.Data)
		}
	})
	_, err := n.connection.ChanSubscribe(n.actorSubject(messages.Address(n.id, "*")), n.incoming)
	return err
}

// deliver hands an envelope to the mailbox or the actor that it is for.
func (n *Node) deliver(data []byte) {
	envelope := &messages.Envelope{}
	if err := proto.Unmarshal(data, envelope); err != nil {
		n.log.seldom("unreadable", "dropped a message that cannot be read: %v", err)
		return
	}
	node, name := messages.SplitAddress(envelope.To)
	if mailbox, found := n.mailboxes.Load(name); found {
		mailbox.(*Mailbox).put(envelope)
	} else if node == n.id {
		n.system.Root.Send(n.system.NewLocalPID(name), envelope)
	}
}

// checkName keeps a name to one plain token of a subject.
func checkName(name string) error {
	if name == "" || strings.ContainsAny(name, ".*> \t\r\n") {
		return fmt.Errorf("%q cannot be part of an address: a name has no dot, wildcard or space", name)
	}
	return nil
}
