package cluster

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"chorus/messages"
)

// A long message is announced on its address's subject, in headers alone. The
// receiver pulls it like a tensor, and then releases it.
const (
	ownerHeader  = "Owner"
	nameHeader   = "Name"
	lengthHeader = "Length"

	// maxMessage also limits all that waits for one peer, so that a frozen one
	// leaves room for the others.
	maxMessage = 1 << 30
	// maxHeld limits what a node is sending, and again what it is receiving.
	maxHeld = 4 * maxMessage
	// Nobody knows how many will pull a message to all nodes, so it is kept until
	// it has been left alone for this many ticks.
	broadcastTicks = 10
)

type longMessages struct {
	mu       sync.Mutex
	closed   bool
	count    uint64
	sending  map[string]*longMessage // by name
	fetching map[[2]string]int64     // owner and name → length
}

type longMessage struct {
	call     call
	peer     string
	size     int64
	data     []byte
	reads    atomic.Int64
	released chan struct{}
	ended    chan struct{}
}

type call struct {
	run, from, to string
	term          int64
	number        uint64
}

func (n *Node) sendLong(envelope *messages.Envelope, size int64) error {
	if size > maxMessage {
		return fmt.Errorf("it has %d bytes, and the limit is 1 GiB", size)
	}
	peer, _ := messages.SplitAddress(envelope.To)
	message := &longMessage{
		call: call{envelope.Run, envelope.From, envelope.To, envelope.Term, envelope.Call},
		peer: peer, size: size, released: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	name, err := n.long.hold(message, &n.background)
	if name == "" {
		return err
	}
	data, err := proto.Marshal(envelope)
	n.long.mu.Lock()
	message.data = data
	n.long.mu.Unlock()
	go func() {
		defer n.background.Done()
		if err == nil {
			err = n.announce(name, message)
		}
		n.long.mu.Lock()
		delete(n.long.sending, name)
		n.long.mu.Unlock()
		n.reportLost(message.call.to, err)
		close(message.ended)
	}()
	return nil
}

// hold names a message and adds one to senders. The name is empty if the message repeats
// a call that is being sent, or on an error.
func (l *longMessages) hold(message *longMessage, senders *sync.WaitGroup) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return "", errClosed
	}
	forPeer, forAll := message.size, message.size
	for _, other := range l.sending {
		if other.call == message.call && message.call.number != 0 {
			return "", nil
		}
		if forAll += other.size; other.peer == message.peer {
			forPeer += other.size
		}
	}
	if forPeer > maxMessage || forAll > maxHeld {
		return "", errBacklog
	}
	l.count++
	name := strconv.FormatUint(l.count, 10)
	l.sending[name] = message
	senders.Add(1)
	return name, nil
}

// announce repeats a message's headers until its receiver starts to pull, and waits for the release.
func (n *Node) announce(name string, message *longMessage) error {
	announcement := &nats.Msg{Subject: n.actorSubject(message.call.to), Header: nats.Header{
		ownerHeader: {n.id}, nameHeader: {name}, lengthHeader: {strconv.FormatInt(message.size, 10)},
	}}
	broadcast := message.peer == messages.AllNodes
	for idle, seen := 0, int64(0); ; idle++ {
		if reads := message.reads.Load(); reads != seen {
			idle, seen = 0, reads
		}
		if seen == 0 && (idle == 0 || !broadcast) {
			_ = n.connection.PublishMsg(announcement) // repeated at the next tick
		}
		select {
		case <-message.released:
			if !broadcast {
				return nil
			}
		case <-time.After(tick):
		case <-n.ctx.Done():
			return errClosed
		}
		if broadcast && idle >= broadcastTicks {
			return nil
		}
		if err := n.giveUp(message.peer, idle); err != nil {
			return err
		}
	}
}

func (l *longMessages) read(name string, offset int64, into []byte) error {
	l.mu.Lock()
	message := l.sending[name]
	var data []byte
	if message != nil {
		data = message.data
	}
	l.mu.Unlock()
	if data == nil || offset > int64(len(data)-len(into)) {
		return errors.New("the message is no longer held")
	}
	message.reads.Add(1)
	copy(into, data[offset:])
	return nil
}

func (l *longMessages) release(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if message := l.sending[name]; message != nil {
		trySend(message.released, struct{}{})
	}
}

func (l *longMessages) unfinished() (ends []chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, message := range l.sending {
		ends = append(ends, message.ended)
	}
	return ends
}

func (l *longMessages) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}

// fetchLong pulls an announced message in the background. One for which there is
// no room now is announced again.
func (n *Node) fetchLong(announcement nats.Header) {
	owner, name := announcement.Get(ownerHeader), announcement.Get(nameHeader)
	length, err := strconv.ParseInt(announcement.Get(lengthHeader), 10, 64)
	key := [2]string{owner, name}
	if err != nil || length <= 0 || length > maxMessage || !n.long.beginFetch(key, length) {
		return
	}
	n.background.Go(func() {
		data := make([]byte, length)
		err := n.pull(n.ctx, owner, request{kind: readMessage, name: name, length: length}, func(offset int64, chunk []byte) { copy(data[offset:], chunk) })
		n.ask(owner, request{kind: releaseMessage, name: name})
		if err == nil {
			n.deliver(data)
		} else if !errors.Is(err, ErrGone) { // then the announcement was stale
			n.log.seldom("fetch "+owner, "lost a long message from %s: %v", n.roster.describe(owner), err)
		}
		// Announcements that are still on their way must not fetch it again.
		n.long.setFetching(key, 0)
		sleep(n.ctx, broadcastTicks*tick)
		n.long.mu.Lock()
		defer n.long.mu.Unlock()
		delete(n.long.fetching, key)
	})
}

func (l *longMessages) beginFetch(key [2]string, length int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := length
	for _, other := range l.fetching {
		held += other
	}
	if _, repeated := l.fetching[key]; repeated || held > maxHeld {
		return false
	}
	l.fetching[key] = length
	return true
}

func (l *longMessages) setFetching(key [2]string, length int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fetching[key] = length
}
