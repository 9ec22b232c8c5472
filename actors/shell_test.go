package actors

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"chorus/cluster"
	"chorus/internal/roles"
	"chorus/messages"
	"chorus/tests/fixture"
)

type countedRole struct{ open *atomic.Int32 }

func (countedRole) Handle(context.Context, *messages.Envelope) []*messages.Envelope { return nil }
func (r countedRole) Close()                                                        { r.open.Add(-1) }

// fixedMessage is all that a shell needs of its context, outside of handling.
type fixedMessage struct {
	actor.Context
	message any
}

func (f fixedMessage) Message() any { return f.message }

func TestAStoppedActorIsNotRestarted(t *testing.T) {
	node, err := cluster.Start(t.Context(), cluster.Config{})
	fixture.Must(t, err)
	defer node.Close()
	var open atomic.Int32
	s := &shell{group: newGroup(node, "run"), name: "victim", stopped: make(chan struct{}), newRole: func() roles.Role {
		open.Add(1)
		return countedRole{&open}
	}}
	// This is what it gets when it panics with a stop already in its mailbox.
	for i, message := range []any{&actor.Started{}, &actor.Stopped{}, &actor.Restarting{}, &actor.Started{}} {
		if s.Receive(fixedMessage{message: message}); i > 0 && open.Load() != 0 {
			t.Fatalf("%d roles are open after %T", open.Load(), message)
		}
	}
}

func TestAdmit(t *testing.T) {
	own := kind{Build: "b1", Source: "v1", Arithmetic: "avx2"}
	for peer, reason := range map[kind]string{
		own:                      "",
		{"b2", "v1", ""}:         "",
		{"b1", "v2", ""}:         "copy one program",
		{"b2", "v1", "avx2"}:     "different bits",
		{"b1", "v1", "portable"}: "portable",
	} {
		for _, err := range []error{own.admit(peer.meta()), peer.admit(own.meta())} {
			if (err == nil) != (reason == "") || (err != nil && !strings.Contains(err.Error(), reason)) {
				t.Errorf("%v: got %v, want %q", peer, err, reason)
			}
		}
	}
}
