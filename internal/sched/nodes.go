package sched

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"chorus/internal/run"
	"chorus/messages"
)

// A roster is what the coordinator knows of the nodes.
type roster struct {
	// live is the newest Tick's list, in a fixed order.
	live []*messages.Node
	// placed are those that the term was planned for, and are still there.
	placed map[string]bool
	// excluded are those that have failed the run. One that is started again has a new id.
	excluded map[string]bool
	// names outlast their nodes.
	names map[string]string
	// arithmetic is what the run was last computed with.
	arithmetic run.Arithmetic
	// waiting, unless it is empty, says why the term has not begun.
	waiting string
}

func (r *roster) find(id string) *messages.Node {
	if i := slices.IndexFunc(r.live, func(n *messages.Node) bool { return n.Id == id }); i >= 0 {
		return r.live[i]
	}
	return nil
}

// usable lists the nodes that can compute. Gossip refuses one that would compute
// other bits, but two may have come in at once through a node with no device. Those
// win that compute as the run has so far.
func (r *roster) usable() []*messages.Node {
	able := slices.DeleteFunc(slices.Clone(r.live), func(n *messages.Node) bool { return n.Leaving || r.excluded[n.Id] || len(n.Devices) == 0 })
	if len(able) == 0 {
		return nil
	}
	like := able[max(0, slices.IndexFunc(able, func(n *messages.Node) bool { return arithmeticOf(n) == r.arithmetic }))]
	return slices.DeleteFunc(able, func(n *messages.Node) bool { return arithmeticOf(n) != arithmeticOf(like) })
}

func arithmeticOf(node *messages.Node) run.Arithmetic {
	return run.Arithmetic{Build: node.Build, Device: node.Arithmetic}
}

// changes describes the nodes that are leaving the term and, if those are wanted, the ones that could join it.
func (r *roster) changes(joiners bool) (changes []string) {
	for _, node := range r.live {
		if node.Leaving && r.placed[node.Id] {
			changes = append(changes, node.Name+" leaves")
		}
	}
	if joiners {
		for _, node := range r.usable() {
			if !r.placed[node.Id] {
				changes = append(changes, node.Name+" joins")
			}
		}
	}
	return changes
}

// describe names an actor for people.
func (r *roster) describe(address string) string {
	node, actor := messages.SplitAddress(address)
	if r.names[node] == "" {
		return actor
	}
	return actor + " on " + r.names[node]
}

func (r *roster) update(nodes []*messages.Node) {
	r.live = slices.SortedFunc(slices.Values(nodes), func(a, b *messages.Node) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Id, b.Id))
	})
	for _, node := range nodes {
		r.names[node.Id] = node.Name
	}
}

// followNodes reacts to the nodes that are lost, and lets those go that are leaving and have no actors.
func (s *Scheduler) followNodes() error {
	r := &s.roster
	for _, id := range slices.Sorted(maps.Keys(r.placed)) {
		if r.find(id) != nil {
			continue
		}
		if s.job.Status().Safety == Loading || s.term.placement.holdsState(id) {
			s.lease.Note(run.EventFault, fmt.Sprintf("node %s is lost, and its shards with it", r.names[id]))
			return s.restart()
		}
		s.lease.Note(run.EventFault, fmt.Sprintf("node %s is lost: its tasks go to others", r.names[id]))
		if !s.dropWorkers(id) {
			return s.restart()
		}
	}
	for _, node := range r.live {
		if node.Leaving && !r.placed[node.Id] && node.Id != s.lease.Host.Node {
			release := &messages.Envelope{Release: true}
			s.calls.outbox = append(s.calls.outbox, s.address(messages.Address(node.Id, messages.AgentName), release))
		}
	}
	return nil
}

// canExclude reports whether the run could go on without a node's devices.
func (r *roster) canExclude(id string) bool {
	return r.placed[id] && slices.ContainsFunc(r.usable(), func(n *messages.Node) bool { return n.Id != id })
}

// exclude keeps later terms off a node that is alive but of no use.
func (s *Scheduler) exclude(id, fault string) {
	s.roster.excluded[id] = true
	s.lease.Note(run.EventFault, fmt.Sprintf("%s; node %s gets no more work until it is started again", fault, s.roster.names[id]))
}
