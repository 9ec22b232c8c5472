package train_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/messages"
	"chorus/ps"
	"chorus/tests/fixture"
)

// unsavedRun has no checkpoint but those that it is made to save, so a rollback shows.
const unsavedRun = shortRun + "--checkpoint-epochs 100 "

// at matches the messages of a step that have a body.
func at[Body any](step int64, body func(*messages.Envelope) *Body) func(*messages.Envelope) bool {
	return func(message *messages.Envelope) bool { return message.Step == step && body(message) != nil }
}

// moments are in each part of unsavedRun's work.
var moments = map[string]func(*messages.Envelope) bool{
	"loading":    at(0, (*messages.Envelope).GetLoad),
	"validating": at(2, (*messages.Envelope).GetTaskResult),
	"copying":    at(3, (*messages.Envelope).GetLoad),
	"assigning":  at(5, (*messages.Envelope).GetRouters),
	"collecting": at(5, (*messages.Envelope).GetCollect),
	"updating":   at(5, (*messages.Envelope).GetUpdate),
	"closing":    at(7, (*messages.Envelope).GetFeed),
}

func (n *network) wantNoStepTwice() {
	n.t.Helper()
	if len(n.Steps) != int(n.settings.Steps) {
		n.t.Errorf("%d steps were taken for %d; the notices:\n%s", len(n.Steps), n.settings.Steps, n.notices())
	}
}

func (n *network) wantNotices(count int, text string) {
	n.t.Helper()
	if n.Noticed(text) != count {
		n.t.Errorf("want %q %d times in:\n%s", text, count, n.notices())
	}
}

func TestDrainingLosesNoStep(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	for name, moment := range moments {
		for _, drained := range [][]int{{0}, {1}, {0, 1}} { // the first coordinates
			t.Run(fmt.Sprint(name, drained), func(t *testing.T) {
				n := newNetwork(t, data, t.TempDir(), unsavedRun)
				n.addNodes(3, 1)
				n.once(moment, func() {
					for _, i := range drained {
						n.nodes[i].Leaving = true
					}
					n.tick()
				})
				n.once(func(m *messages.Envelope) bool {
					return m.GetFinished().GetReason() == messages.Finished_REASON_COMPLETE
				}, func() {
					if slices.ContainsFunc(n.nodes, func(p *node) bool { return p.Leaving != p.gone }) {
						t.Error("a drained node was never let go")
					}
				})
				n.mustGive(want)
				n.wantNoStepTwice()
			})
		}
	}
}

func TestAJoinerGetsTasksAndNoStepIsLost(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	for _, name := range []string{"loading", "validating", "copying", "collecting", "updating"} {
		n := newNetwork(t, data, t.TempDir(), unsavedRun)
		var joinedAt int
		n.once(moments[name], func() {
			joinedAt = len(n.Steps)
			n.addNode(1)
			n.tick()
		})
		n.once(func(m *messages.Envelope) bool {
			return m.To == "node-2.worker-0" && m.GetTask().GetKind() == messages.Task_KIND_GRADIENT
		}, func() {
			if len(n.Steps) > joinedAt+1 {
				t.Errorf("%s: it joined after step %d and has its first task after %d", name, joinedAt, len(n.Steps))
			}
		})
		n.mustGive(want)
		n.wantNoStepTwice()
		n.wantNotices(1, "node node-2 joins")
	}
}

func TestAJoinerThatComputesOtherBitsGetsNothing(t *testing.T) {
	n := newNetwork(t, fixture.Data(t), t.TempDir(), unsavedRun)
	n.once(moments["collecting"], func() {
		stranger := n.addNode(1)
		stranger.Name, stranger.Build = "first by name", "other"
	})
	n.complete()
	n.wantNotices(0, "joins")
}

func TestOnlyTheComponentOfALostShardGoesBack(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	// Six nodes have a replica each, and the first and the fourth a shard too.
	for lost, notice := range map[int]string{0: "resuming from step", 1: "its tasks go to others", 3: "component 1 goes back", 5: "its tasks go to others"} {
		for _, moment := range []string{"assigning", "collecting", "updating"} {
			n := newNetwork(t, data, t.TempDir(), unsavedRun+"--shards 1")
			n.addNodes(6, 1)
			n.latency = 30 * time.Millisecond // so that there is a backup of both components
			n.once(moments[moment], func() { n.after(0, n.nodes[lost].exit) })
			n.mustGive(want)
			if replayed := len(n.Steps) > 7; (replayed && lost != 0) || n.Noticed(notice) != 1 || n.Noticed("goes back") != n.Noticed("component 1 goes back") {
				t.Errorf("node %d, %s: %d steps, and the notices:\n%s", lost+1, moment, len(n.Steps), n.notices())
			}
		}
	}
}

func TestAWorkerLostWithItsGradientIsMadeUpFor(t *testing.T) {
	data := fixture.Data(t)
	n := newNetwork(t, data, t.TempDir(), unsavedRun+"--shards 1")
	n.addNodes(6, 1)
	n.once(func(m *messages.Envelope) bool {
		return moments["collecting"](m) && m.GetCollect().Gradients[0].Parts[0].Node == "node-2"
	}, n.nodes[1].exit)
	n.mustGive(undisturbed(t, data, unsavedRun))
	n.wantNoStepTwice()
	n.wantNotices(1, "node-2 does not answer")
}

func TestPullsThatFailForAWhileLoseNoStep(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	for _, moment := range []string{"copying", "assigning", "collecting"} {
		n := newNetwork(t, data, t.TempDir(), unsavedRun)
		n.addNodes(4, 1)
		n.latency = time.Millisecond
		n.once(moments[moment], func() { n.pullsFailUntil = n.now.Add(2 * time.Second) })
		n.mustGive(want)
		n.wantNoStepTwice()
		n.wantNotices(1, "cannot pull")
	}
}

func TestAFrozenCoordinatorIsReplacedAndComesBackAsAWorker(t *testing.T) {
	data := fixture.Data(t)
	n := newNetwork(t, data, t.TempDir(), unsavedRun)
	n.addNodes(2, 1)
	n.once(moments["collecting"], func() { n.nodes[0].freeze(suspicion + time.Second) })
	n.once(func(m *messages.Envelope) bool {
		return m.GetFinished().GetReason() == messages.Finished_REASON_DEPOSED
	}, func() {})
	n.mustGive(undisturbed(t, data, unsavedRun))
	n.wantNotices(1, "node node-1 joins")
}

func TestASlowWorkersTaskGoesToAnother(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	for _, delay := range []time.Duration{10 * time.Second, time.Hour} {
		n := newNetwork(t, data, t.TempDir(), unsavedRun)
		n.addNodes(2, 1)
		start := n.now
		var until time.Time
		n.once(moments["assigning"], func() { until = n.now.Add(delay) })
		n.hold = func(m *messages.Envelope) bool { return m.To == "node-2.worker-0" && n.now.Before(until) }
		n.mustGive(want)
		n.wantNoStepTwice()
		n.wantNotices(1, "worker-0 on node-2 is slow, so worker-0 on node-1 takes its task too")
		if took := n.now.Sub(start); took > time.Minute {
			t.Errorf("the run took %v", took)
		}
	}
}

func TestWaitNodesHoldsTheStartButNotATakeOver(t *testing.T) {
	data := fixture.Data(t)
	n := newNetwork(t, data, t.TempDir(), unsavedRun)
	n.submission.WaitNodes = 3
	n.addNodes(2, 1)
	n.after(time.Minute, func() {
		if submission, err := run.ReadSubmission(n.dir); err != nil || submission.Started || len(n.Steps) > 0 {
			t.Errorf("with two nodes: %+v, %v, and %d steps", submission, err, len(n.Steps))
		}
		n.addNode(1)
	})
	n.once(moments["updating"], func() { n.after(0, n.holder.exit) })
	n.mustGive(undisturbed(t, data, unsavedRun))
	n.wantNotices(1, "waiting for")
	n.wantNotices(1, "waiting for 3 nodes, with 2 so far")
	n.wantNotices(1, "coordinator on node-2; nodes: 2")
}

func TestWaitingForNodesEnds(t *testing.T) {
	data := fixture.Data(t)
	n := newNetwork(t, data, t.TempDir(), "")
	n.addNode(0)
	n.submission.Deadline = n.now.Add(time.Minute)
	if got := n.mustEnd(messages.Finished_REASON_FAILED).Error; got != "time is up while waiting for a node with a device" {
		t.Errorf("got %q", got)
	}
	n = newNetwork(t, data, t.TempDir(), "")
	n.submission.WaitNodes = 2
	n.after(time.Minute, n.stop)
	n.mustEnd(messages.Finished_REASON_STOPPED)
}

func TestADeadlineNamesThePeer(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	for actor, named := range map[string]string{"node-2.host": "host on node-2", "node-2.component-1": "component-1 on node-2"} {
		n := newNetwork(t, data, t.TempDir(), unsavedRun)
		n.addNodes(2, 1)
		n.tamper = func(m *messages.Envelope) {
			if m.To == actor && m.Term == 1 {
				m.Run = "lost on the way"
			}
		}
		n.mustGive(want)
		n.wantNotices(1, named+" has not answered for 10m0s")
	}
}

func TestIdleWorkersAreReported(t *testing.T) {
	data := fixture.Data(t)
	for devices, notices := range map[int]int{4: 0, 5: 1} {
		n := newNetwork(t, data, t.TempDir(), "-k 2 --replicas 2 --steps 1")
		n.addNode(devices)
		n.complete()
		n.wantNotices(notices, "workers sit idle")
		n.wantNotices(notices, "1 of 5 workers sit idle")
	}
}

func TestANodeThatFailsIsLeftOut(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, unsavedRun)
	for _, kind := range []messages.Refused_Kind{messages.Refused_KIND_FAILED, messages.Refused_KIND_UNREACHABLE} {
		n := newNetwork(t, data, t.TempDir(), unsavedRun)
		n.addNodes(3, 1)
		broken := n.nodes[1]
		n.tamper = func(m *messages.Envelope) {
			if m.Step >= 4 && m.GetTaskResult() != nil && m.From == broken.address("worker-0") {
				m.Done, m.TaskResult, m.Refused = nil, nil, &messages.Refused{Kind: kind, Cause: "broken", Actor: m.From}
			}
		}
		n.mustGive(want)
		if kind == messages.Refused_KIND_FAILED {
			n.wantNotices(1, "broken; node "+broken.Name+" gets no more work")
		}
	}
}

func TestAMoveWhoseTargetDiesLeavesTheComponentWhereItIs(t *testing.T) {
	n := apart(t, aComponentEach)
	// Each device has room for a worker and one component.
	info := n.nodes[0].DeviceInfos()[0]
	setup := &messages.Setup{LongestSource: int32(n.data.LongestSource), LongestTarget: int32(n.data.LongestTarget), DevPairs: n.data.Dev.Len()}
	needs := roles.NeedsOf(n.settings, n.model, setup)
	info.Memory = needs.WorkerBytes(info) + ps.ShardBytes(needs.Optimizer, needs.Weights, 1)*3/2
	for _, p := range n.nodes {
		p.Devices = nil
		p.AddDevice(info)
	}
	leaver, target := n.nodes[1], n.nodes[2]
	var copying bool
	n.once(at(20, (*messages.Envelope).GetCollect), func() { leaver.Leaving = true })
	n.hold = func(m *messages.Envelope) bool {
		if m.To == leaver.address(roles.CopierName) && n.Noticed("leaves") > 0 && !copying {
			copying = true
			target.exit()
			n.after(30*time.Second, func() { n.addNode(1) })
		}
		return copying && m.Keep != nil && n.Noticed("is lost") == 0
	}
	n.mustGive(undisturbed(t, n.data, aComponentEach))
	if n.wantNoStepTwice(); n.now.After(time.Unix(100, 0)) || !copying {
		t.Errorf("the run took %d s:\n%s", n.now.Unix(), n.notices())
	}
}
