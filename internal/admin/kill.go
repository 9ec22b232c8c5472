package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"chorus/messages"
)

// kill crashes an actor once, however often the request is repeated and whichever nodes
// get the copies. So the order goes to every node, and each remembers it.
func (s *Service) kill(ctx context.Context, r request, target messages.Target) (any, error) {
	status, err := s.liveRun(r)
	if err != nil {
		return nil, err
	}
	order, repeated := s.kills.Load(r.id)
	if !repeated {
		node, err := s.findActor(ctx, target)
		if err != nil {
			return nil, err
		}
		order = &messages.KillOrder{Request: cmp.Or(r.id, rand.Text()), Address: messages.Address(node.Id, target.Actor)}
		target.Node = node.Name
	}
	envelope := &messages.Envelope{Body: &messages.Envelope_KillOrder{KillOrder: order.(*messages.KillOrder)}}
	err = s.callNode(ctx, target.Node, messages.EveryService, status.ID, envelope)
	return messages.Acknowledgement{Step: status.Step, Text: target.Actor + " is killed, and starts again"}, err
}

func (s *Service) findActor(ctx context.Context, target messages.Target) (*messages.Node, error) {
	if target.Actor == "" {
		return nil, refuse(messages.CodeBadRequest, "name the actor to kill")
	}
	hosts := slices.DeleteFunc(s.gather(ctx, &messages.Probe{}, longWait), func(node *messages.Node) bool {
		return !slices.Contains(node.Actors, target.Actor) || (target.Node != "" && !isCalled(node, target.Node))
	})
	var names []string
	for _, node := range hosts {
		names = append(names, fmt.Sprintf("%s (%s)", node.Name, node.Address))
	}
	switch {
	case len(hosts) > 1:
		return nil, refuse(messages.CodeConflict, "%d nodes have a %s, so name one: %s", len(hosts), target.Actor, strings.Join(names, ", "))
	case len(hosts) == 1:
		return hosts[0], nil
	case target.Node != "":
		return nil, refuse(messages.CodeNotFound, "no node called %s has an actor %s: chorus admin actors lists them", target.Node, target.Actor)
	}
	return nil, refuse(messages.CodeNotFound, "no actor is called %s: chorus admin actors lists them", target.Actor)
}

// carryOutKill remembers an order. The actor's own node also passes it on, and answers.
func (s *Service) carryOutKill(in *messages.Envelope) {
	first, repeated := s.kills.LoadOrStore(in.GetKillOrder().Request, in.GetKillOrder())
	address := first.(*messages.KillOrder).Address
	if node, _ := messages.SplitAddress(address); node == s.Node.ID() {
		if !repeated && s.Status().ID == in.Run {
			s.Send(address, in.Run, &messages.Envelope{Body: &messages.Envelope_Kill{Kill: &messages.Kill{}}})
		}
		s.Send(in.From, in.Run, &messages.Envelope{Call: in.Call, Body: &messages.Envelope_Controlled{Controlled: &messages.Controlled{}}})
	}
}
