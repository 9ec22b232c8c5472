// Package messages holds what Chorus's actors say to each other, and the NATS
// subjects on which they say it.
package messages

import "strings"

//go:generate buf generate

// AllNodes stands for the node in an address that every node listens to.
const AllNodes = "all"

// The names of a node's mailboxes. The agent hosts a run's actors, the leader holds the
// run's term and starts its coordinator, and the service is the admin service.
const (
	AgentName   = "agent"
	LeaderName  = "leader"
	ClientName  = "client"
	ServiceName = "service"
)

// The addresses of those mailboxes on every node.
const (
	EveryAgent   = AllNodes + "." + AgentName
	EveryLeader  = AllNodes + "." + LeaderName
	EveryClient  = AllNodes + "." + ClientName
	EveryService = AllNodes + "." + ServiceName
)

// Address names an actor on a node. Chorus makes up both names itself, so they
// hold no dot or wildcard.
func Address(node, actor string) string { return node + "." + actor }

// SplitAddress undoes Address.
func SplitAddress(address string) (node, actor string) {
	node, actor, _ = strings.Cut(address, ".")
	return node, actor
}

// ActorSubject is where the envelopes to an address go.
func ActorSubject(address string) string { return "chorus.actor." + address }

// PullSubject is where a node is asked for chunks.
func PullSubject(node string) string { return "chorus.pull." + node }

// ChunkSubject is where a node gets the chunks that it asked for.
func ChunkSubject(node string) string { return "chorus.chunk." + node }
