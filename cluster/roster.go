package cluster

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

// A dead node stays on the roster, so that a pull from it fails at once and its address
// is tried again. It goes after rememberDead, once a later node has had the same address.
const rememberDead = time.Hour

// A roster is what gossip has told a node of its peers.
type roster struct {
	self    string
	log     *logger
	changed chan struct{} // tells the NATS server to update its routes

	mu    sync.Mutex
	nodes map[string]entry // by ID
}

// An entry has been alive, or dead, since a time.
type entry struct {
	address string
	dead    bool
	since   time.Time
}

type change string

const joined, gone change = "joined", "is gone"

func newRoster(self string, log *logger) *roster {
	return &roster{self: self, log: log, changed: make(chan struct{}, 1), nodes: map[string]entry{}}
}

// set records that a node has joined, or is gone.
func (r *roster) set(id, address string, event change) {
	r.mu.Lock()
	maps.DeleteFunc(r.nodes, func(_ string, e entry) bool {
		return e.dead && e.address == address && time.Since(e.since) > rememberDead
	})
	r.nodes[id] = entry{address, event == gone, time.Now()}
	r.mu.Unlock()
	if id != r.self {
		trySend(r.changed, struct{}{})
		r.log.printf("%s %s", r.describe(id), event)
	}
}

// get is zero for a node that gossip has not told of, such as a client.
func (r *roster) get(id string) entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[id]
}

// live returns the nodes that are alive, by ID.
func (r *roster) live() map[string]entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	live := maps.Clone(r.nodes)
	maps.DeleteFunc(live, func(_ string, e entry) bool { return e.dead })
	return live
}

// occupied says of every address ever known whether a live node has it.
func (r *roster) occupied() map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	occupied := map[string]bool{}
	for _, e := range r.nodes {
		occupied[e.address] = occupied[e.address] || !e.dead
	}
	return occupied
}

func (r *roster) describe(id string) string {
	if address := r.get(id).address; address != "" {
		return fmt.Sprintf("node %s (%s)", id, address)
	}
	return "node " + id
}
