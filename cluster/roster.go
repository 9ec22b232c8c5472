package cluster

import (
	"fmt"
	"maps"
	"sync"
	"time"
)

// The dead are remembered for so long, so that a pull from one fails at once.
const rememberDead = time.Hour

// A roster is what gossip has told a node of its peers.
type roster struct {
	self    string
	log     *logger
	changed chan struct{} // tells the NATS server to update its routes

	mu          sync.Mutex
	alive, dead map[string]entry
	addresses   map[string]bool // of every peer ever known
}

// An entry has been alive, or dead, since a time.
type entry struct {
	address string
	since   time.Time
}

func newRoster(self string, log *logger) *roster {
	return &roster{self: self, log: log, changed: make(chan struct{}, 1), alive: map[string]entry{}, dead: map[string]entry{}, addresses: map[string]bool{}}
}

func (r *roster) add(id, address string) {
	r.mu.Lock()
	r.alive[id] = entry{address, time.Now()}
	delete(r.dead, id)
	r.addresses[address] = true
	r.mu.Unlock()
	r.announce(id, "joined")
}

func (r *roster) remove(id string) {
	r.mu.Lock()
	maps.DeleteFunc(r.dead, func(_ string, e entry) bool { return time.Since(e.since) > rememberDead })
	r.dead[id] = entry{r.alive[id].address, time.Now()}
	delete(r.alive, id)
	r.mu.Unlock()
	r.announce(id, "is gone")
}

func (r *roster) announce(id, event string) {
	if id != r.self {
		trySend(r.changed, struct{}{})
		r.log.printf("%s %s", r.describe(id), event)
	}
}

// live returns a copy of the nodes that are alive, by ID.
func (r *roster) live() map[string]entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.alive)
}

// occupied says of every address ever known whether a live node has it.
func (r *roster) occupied() map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	occupied := make(map[string]bool, len(r.addresses))
	for address := range r.addresses {
		occupied[address] = false
	}
	for _, e := range r.alive {
		occupied[e.address] = true
	}
	return occupied
}

// isDead is false for a peer that gossip has not told of, such as a client.
func (r *roster) isDead(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, dead := r.dead[id]
	return dead
}

func (r *roster) describe(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if address := r.alive[id].address + r.dead[id].address; address != "" {
		return fmt.Sprintf("node %s (%s)", id, address)
	}
	return "node " + id
}
