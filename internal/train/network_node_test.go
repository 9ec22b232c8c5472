package train_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"chorus/gpu/cpu"
	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/internal/train"
	"chorus/internal/transfer"
	"chorus/messages"
	"chorus/tests/fixture"
)

// A supervisor holds roles by name.
type supervisor map[string]*actor

type actor struct {
	roles.Role
	term    int64
	newRole func() roles.Role
}

func (s supervisor) Start(name string, term int64, newRole func() roles.Role) error {
	if s[name] != nil {
		return fmt.Errorf("there is a %s already", name)
	}
	s[name] = &actor{newRole(), term, newRole}
	return nil
}

func (s supervisor) Stop(names ...string) {
	for _, name := range names {
		s[name].Close()
		delete(s, name)
	}
}

func (s supervisor) Clear() { s.Stop(slices.Sorted(maps.Keys(s))...) }

// A node is a simulated process. Setting Leaving drains it.
type node struct {
	*messages.Node
	network *network
	host    *roles.Host
	// The host's role, the roles that it starts, and those of the job.
	hosting, work, leading supervisor

	lease     *sched.Lease
	firstTerm int64
	heard     map[*node]time.Time // by its leader

	gone, frozen, refusesPulls bool
	frozenAt                   time.Time
	// Only nodes on the same side of a partition reach each other.
	side int
	// cutSince has the peers whose link to it is broken. Gossip goes round that.
	cutSince map[*node]time.Time
}

// addNode starts node-1, node-2 and so on.
func (n *network) addNode(devices int) *node {
	id := fmt.Sprint("node-", len(n.nodes)+1)
	added := &node{Node: &messages.Node{Id: id, Name: id, Build: "test", SeesRun: true}, network: n, cutSince: map[*node]time.Time{}, hosting: supervisor{}, work: supervisor{}, leading: supervisor{}}
	added.host = &roles.Host{Exchange: transfer.Exchange{Node: id, Now: n.clock, Fetch: added.pull}}
	for range devices {
		device := cpu.New(1)
		added.host.Devices = append(added.host.Devices, device)
		added.AddDevice(device.Info())
	}
	fixture.Must(n.t, added.hosting.Start(roles.HostName, 0, func() roles.Role { return added.host.Role(runID, added.work) }))
	n.nodes = append(n.nodes, added)
	return added
}

func (n *network) addNodes(count, devices int) {
	for range count {
		n.addNode(devices)
	}
}

func (n *network) nodeOf(address string) *node {
	id, _ := messages.SplitAddress(address)
	return n.nodes[slices.IndexFunc(n.nodes, func(other *node) bool { return other.Id == id })]
}

// elect gives the term to a node, if nobody has it or its holder has long been frozen.
func (n *network) elect() {
	if n.holder != nil && (!n.holder.frozen || n.now.Sub(n.holder.frozenAt) < suspicion) {
		return
	}
	able := slices.DeleteFunc(slices.Clone(n.nodes), func(other *node) bool { return other.gone || other.frozen || other.Leaving || other.lease != nil })
	if len(able) == 0 {
		return
	}
	if n.holder != nil {
		fixture.Must(n.t, n.holder.lease.Term.Close()) // which fences it as a successor does
	}
	n.holder = able[n.pick(len(able))]
	n.holder.lead()
}

// restart plays the panic of an actor.
func (n *network) restart(address string) {
	_, name := messages.SplitAddress(address)
	killed := n.nodeOf(address).actor(name)
	killed.Close()
	killed.Role = killed.newRole()
	n.tell(address, &messages.Envelope{Term: killed.term, Restarted: "killed"})
}

func (n *network) restartAny() {
	var addresses []string
	for _, node := range n.nodes {
		for _, s := range node.supervisors() {
			for _, name := range slices.Sorted(maps.Keys(s)) {
				addresses = append(addresses, node.address(name))
			}
		}
	}
	if len(addresses) > 0 {
		n.restart(addresses[n.pick(len(addresses))])
	}
}

func (p *node) address(actor string) string { return messages.Address(p.Id, actor) }

func (p *node) supervisors() []supervisor { return []supervisor{p.hosting, p.work, p.leading} }

func (p *node) actor(name string) *actor {
	for _, s := range p.supervisors() {
		if s[name] != nil {
			return s[name]
		}
	}
	return nil
}

func (p *node) reaches(peer *node) bool { return !peer.gone && !peer.frozen && p.side == peer.side }

func (p *node) linked(peer *node) bool { return p.cutSince[peer].IsZero() }

func (p *node) cut(peer *node, while time.Duration) {
	p.cutSince[peer], peer.cutSince[p] = p.network.now, p.network.now
	p.network.after(while, func() {
		delete(p.cutSince, peer)
		delete(peer.cutSince, p)
	})
}

func (p *node) unheard() (ids []string) {
	for _, peer := range p.network.nodes {
		if !p.linked(peer) && p.network.now.Sub(p.cutSince[peer]) > suspicion {
			ids = append(ids, peer.Id)
		}
	}
	return ids
}

// reboot kills the node, and starts another of its name.
func (p *node) reboot() *node {
	p.exit()
	next := p.network.addNode(len(p.Devices))
	next.Name = p.Name
	return next
}

func (p *node) lead() {
	n := p.network
	term, err := run.TakeTerm(n.t.Context(), n.dir)
	fixture.Must(n.t, err)
	if !slices.ContainsFunc(n.nodes, func(other *node) bool { return other.firstTerm > 0 }) {
		fixture.Must(n.t, term.WriteSubmission(n.submission))
	}
	p.lease = &sched.Lease{Term: term, Host: p.host, Observer: n}
	p.firstTerm, p.heard = term.Number(), map[*node]time.Time{}
	p.lease.Submission, err = run.ReadSubmission(n.dir)
	fixture.Must(n.t, err)
	plan := &train.Plan{Dir: n.dir, Submission: p.lease.Submission, Settings: n.settings, Model: n.model, Data: n.data, Topics: n.topics}
	fixture.Must(n.t, p.leading.Start(roles.CoordinatorName, 0, func() roles.Role { return roles.OfTerm(runID, 0, sched.New(p.lease, plan.NewJob())) }))
	for name, helper := range plan.Helpers(n.cards) {
		fixture.Must(n.t, p.leading.Start(name, 0, func() roles.Role { return roles.OfTerm(runID, 0, helper) }))
	}
}

func (p *node) resign() {
	if p.leading.Clear(); p.lease != nil {
		fixture.Must(p.network.t, p.lease.Term.Close())
	}
	if p.lease = nil; p.network.holder == p {
		p.network.holder = nil
	}
}

// exit ends the process with nothing saved.
func (p *node) exit() {
	p.resign()
	p.hosting.Clear()
	p.host.DropCopies()
	for _, device := range p.host.Devices {
		fixture.Must(p.network.t, device.Close())
	}
	p.gone, p.frozen = true, false
}

func (p *node) freeze(while time.Duration) {
	p.frozen, p.frozenAt = true, p.network.now
	p.network.after(while, func() { p.frozen = false })
}

// live lists the nodes that this one has lately heard from.
func (p *node) live() (nodes []*messages.Node) {
	for _, peer := range p.network.nodes {
		if p.reaches(peer) && p.linked(peer) {
			p.heard[peer] = p.network.now
		}
		if p.network.now.Sub(p.heard[peer]) < suspicion {
			nodes = append(nodes, proto.CloneOf(peer.Node))
			nodes[len(nodes)-1].Unheard = peer.unheard()
		}
	}
	return nodes
}

func (p *node) receive(in *messages.Envelope) {
	n := p.network
	switch _, name := messages.SplitAddress(in.To); {
	case in.Release && p.lease == nil:
		p.exit()
	case in.GetFinished() != nil && p.lease != nil && in.Term >= p.firstTerm:
		p.finish(in.GetFinished())
	case p.actor(name) != nil:
		if tick := in.GetTick(); tick != nil {
			tick.Nodes = p.live()
		}
		start := time.Now()
		out := p.actor(name).Handle(n.t.Context(), in)
		if name == roles.CoordinatorName {
			n.coordinatorTime += time.Since(start)
		}
		n.queue = append(n.queue, out...)
	}
}

func (p *node) finish(finished *messages.Finished) {
	held := p.network.holder == p
	if p.resign(); finished.Reason == messages.Finished_REASON_HANDED_OVER {
		p.exit()
	} else if held {
		p.network.finished = finished
	}
}

// pull delivers chunks last to first, and may fail after any. It fails at once for a
// peer that is out of reach, as it does when gossip knows of a death before the leader.
func (p *node) pull(_ context.Context, id, name string, offset, length int64, take func(int64, []byte)) error {
	const chunkSize = 20_000
	n := p.network
	peer := n.nodeOf(id)
	n.now = n.now.Add(n.pullTime)
	buffer := make([]byte, min(chunkSize, length))
	for from := (length - 1) / chunkSize * chunkSize; from >= 0; from -= chunkSize {
		if !p.reaches(peer) || !p.linked(peer) || peer.refusesPulls || n.chance(n.failPull) || n.now.Before(n.pullsFailUntil) {
			return errors.New(id + " does not answer")
		}
		chunk := buffer[:min(chunkSize, length-from)]
		if err := peer.host.Read(name, offset+from, chunk); err != nil {
			return fmt.Errorf("%w: %w", transfer.ErrGone, err)
		}
		take(offset+from, chunk)
	}
	return nil
}
