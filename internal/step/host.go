package step

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"chorus/gpu"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/transformer"
	"chorus/internal/run/settings"
	"chorus/messages"
	"chorus/ps"
)

// A Host is what the roles on one node share. It needs no file of the run.
type Host struct {
	Node    string
	Devices []gpu.Device
	// Pull reads a part of what another node's Host.Read offers. Offsets count from the
	// start of the stream, and chunks come in any order.
	Pull func(ctx context.Context, node, name string, offset, length int64, take func(offset int64, chunk []byte)) error
	Now  func() time.Time

	loans loans
	pairs sync.Map // those of the tasks under way, by the name of their loan
}

// A Stage runs actors.
type Stage interface {
	// Start starts an actor of a term.
	Start(name string, term int64, newRole func() Role) error
	// Clear stops all that were started, and waits until their roles are closed.
	Clear()
}

// Role returns the role that keeps a stage as a run's newest Setup wants it. Each
// term gets new actors, so no cache or task outlives a rollback.
func (h *Host) Role(run string, stage Stage) Role {
	return ofTerm{run, 0, &hosting{host: h, stage: stage}}
}

type hosting struct {
	host  *Host
	stage Stage
	term  int64
}

func (h *hosting) Handle(_ context.Context, in *messages.Envelope) []*messages.Envelope {
	if in.Term < h.term {
		return nil
	}
	if in.Term > h.term {
		h.stage.Clear()
		if err := h.setUp(in); err != nil {
			return refuse(in, err)
		}
		h.term = in.Term
	}
	return answerDone(in, &messages.Done{})
}

func (h *hosting) setUp(in *messages.Envelope) (err error) {
	setup, p := in.GetSetup(), &plan{host: h.host}
	if err := json.Unmarshal(setup.GetSettings(), &p.Settings); err != nil {
		return err
	}
	if p.model, err = transformer.New(p.Shape); err != nil {
		return err
	}
	p.workload = workload(p.Settings, setup)

	roles := map[string]func() Role{}
	for _, device := range setup.Workers {
		roles[workerName(int(device))] = func() Role { return newWorker(p, h.host.Devices[device]) }
	}
	for _, c := range setup.Components {
		roles[componentName(int(c.Component))] = func() Role { return newComponent(p.Clip, c) }
	}
	ranges := ps.Split(p.model.Size, int(setup.ShardCount))
	for _, s := range setup.Shards {
		name := shardName(int(s.Component), int(s.Index))
		roles[name] = func() Role {
			return &shard{plan: p, name: name, term: in.Term, device: h.host.Devices[s.Device], span: ranges[s.Index]}
		}
	}
	for name, newRole := range roles {
		if err := h.stage.Start(name, in.Term, func() Role { return ofTerm{in.Run, in.Term, newRole()} }); err != nil {
			return err
		}
	}
	return nil
}

func (h *hosting) Close() { h.stage.Clear() }

// A plan is what workers and shards know of their run.
type plan struct {
	settings.Settings
	host     *Host
	model    *transformer.Model
	workload transformer.Workload
}

// lossy says that weights and gradients are rounded between workers and shards,
// also where they cross no wire, so that placement changes no bit.
func (p *plan) lossy() bool { return p.Wire == settings.BF16 }

func workload(s settings.Settings, corpus *messages.Setup) transformer.Workload {
	return transformer.Workload{
		Pairs:         max(s.Components*s.Batch, s.ExamplesPerPair()*s.Batch, int(corpus.DevPairs))/s.Replicas + 1,
		LongestSource: int(corpus.LongestSource), LongestTarget: int(corpus.LongestTarget),
		Components: s.Components, MaxSteps: search.MaxSteps(int(corpus.LongestSource)),
	}
}
