package cluster

import (
	"errors"

	"github.com/nats-io/nats.go"

	"chorus/messages"
)

const (
	readers   = 4
	maxReason = 512
)

// A ReadFunc fills a buffer from an offset in the stream of bytes that has this name.
type ReadFunc = func(name string, offset int64, into []byte) error

// Share lets peers pull streams, such as tensors, from this node. A few goroutines call
// read at once, each with its own 4-byte aligned buffer. An error reaches the peer as
// ErrGone, with its text.
func (n *Node) Share(read ReadFunc) { n.shared.Store(&read) }

func (n *Node) startSharing() error {
	n.Share(func(string, int64, []byte) error { return errors.New("it shares none") })
	requests := make(chan *nats.Msg, queueLength)
	for range readers {
		buffer := make([]byte, maxChunk+trailerSize)
		consume(n, requests, func(message *nats.Msg) { n.answer(message, buffer) })
	}
	_, err := n.connection.ChanSubscribe(n.prefix+messages.PullSubject(n.id), requests)
	return err
}

// answer keeps nothing of a request, so a puller that dies costs its owner nothing.
func (n *Node) answer(message *nats.Msg, buffer []byte) {
	r, name, intact := unseal(message.Data)
	if !intact || r.offset < 0 || r.length < 0 || r.length > maxChunk {
		return
	}
	var err error
	switch into := buffer[:r.length:r.length]; r.kind {
	case releaseMessage:
		n.long.release(string(name))
		return
	case readMessage:
		err = n.long.read(string(name), r.offset, into)
	default:
		err = (*n.shared.Load())(string(name), r.offset, into)
	}
	body := buffer[:r.length]
	if err != nil {
		r.kind, body = refusal, buffer[:copy(buffer[:maxReason], err.Error())]
	}
	if err := n.connection.Publish(message.Reply, r.seal(body)); err != nil {
		n.log.seldom("answer", "cannot send a chunk to %s: %v", message.Reply, err)
	}
}
