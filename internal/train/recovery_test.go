package train_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"chorus/internal/roles"
	"chorus/internal/train"
	"chorus/messages"
	"chorus/tests/fixture"
)

// shortRun crosses a shared start, validations, an average and a closing validation. It has the
// default decays of the rate and of the weights, and the dropout that only a longer run would get.
const shortRun = "-k 2 --replicas 3 --steps 7 --shared-steps 3 --validate-every 2 --average 2 --dropout 0.1 "

// openEnded makes a run's steps the same wherever it ends.
const openEnded = fixture.Unfitted + "--decay 0 "

func TestLostStateRollsBackAndLostWorkDoesNot(t *testing.T) {
	data := fixture.Data(t)
	want := undisturbed(t, data, shortRun)
	for actor, rollsBack := range map[string]bool{
		"feeder": false, "assigner": false, "worker-0": false, "component-1": true, "shard-1-0": true, "coordinator": true, "host": true,
	} {
		dir := t.TempDir()
		n := newNetwork(t, data, dir, shortRun+"--checkpoint-epochs 100")
		killed := false
		n.tamper = func(message *messages.Envelope) {
			if !killed && message.Step == 5 && message.GetCollect() != nil {
				killed = true
				n.restart(n.holder.address(actor))
			}
		}
		n.mustEnd(messages.Finished_REASON_COMPLETE)
		if replayed := len(n.Steps) > 7; !killed || replayed != rollsBack {
			t.Errorf("%s: killed is %v, and %d steps were taken", actor, killed, len(n.Steps))
		}
		if got := fixture.ReadOutcome(t, dir); got != want {
			t.Errorf("%s: got %v, want %v", actor, got, want)
		}
	}
}

func TestStoppingAnywhereChangesNoBit(t *testing.T) {
	data := fixture.Data(t)
	want, dir := undisturbed(t, data, shortRun), t.TempDir()
	random, stops := rand.New(rand.NewPCG(1, 0)), 0
	for ; ; stops++ {
		n := newNetwork(t, data, dir, shortRun)
		left := random.IntN(180)
		if stops%3 == 2 {
			n.submission.Deadline = n.now.Add(time.Nanosecond)
		}
		n.tamper = func(*messages.Envelope) {
			if left--; left == 0 {
				n.stop()
			}
		}
		finished := n.run()
		if finished.Reason == messages.Finished_REASON_COMPLETE {
			break
		}
		if finished.Reason == messages.Finished_REASON_FAILED || stops == 100 {
			t.Fatalf("after %d stops: %v", stops, finished)
		}
	}
	if got := fixture.ReadOutcome(t, dir); got != want || stops < 3 {
		t.Errorf("after %d stops: got %v, want %v", stops, got, want)
	}
}

func TestWithNoDecayMoreStepsEndAsOneLongerRun(t *testing.T) {
	data, dir := fixture.Data(t), t.TempDir()
	for _, steps := range []string{"1", "3", "5", "7", "7"} {
		newNetwork(t, data, dir, shortRun+openEnded+"--steps "+steps).mustEnd(messages.Finished_REASON_COMPLETE)
	}
	if got, want := fixture.ReadOutcome(t, dir), undisturbed(t, data, shortRun+openEnded); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFaultThatAlwaysComesBackEndsTheRun(t *testing.T) {
	n := newNetwork(t, fixture.Data(t), t.TempDir(), "--steps 5")
	n.tamper = func(message *messages.Envelope) {
		if message.Step == 1 && message.To == "node-1.shard-0-0" && message.GetUpdate() != nil {
			n.restart(message.To)
		}
	}
	if finished := n.mustEnd(messages.Finished_REASON_FAILED); !strings.Contains(finished.Error, "no step beyond 1") {
		t.Errorf("got %q", finished.Error)
	}
}

func TestAnotherRunsMessagesAreDropped(t *testing.T) {
	plan := &train.Plan{Data: fixture.Data(t)}
	plan.Settings, _ = fixture.Plan(t, plan.Data, "")
	feeder := roles.OfTerm(runID, 0, plan.Helpers(nil)[roles.FeederName])
	for run, answers := range map[string]int{runID: 1, "other": 0} {
		if got := feeder.Handle(t.Context(), &messages.Envelope{Run: run}); len(got) != answers {
			t.Errorf("run %q got %d answers", run, len(got))
		}
	}
}

func TestAPanicIsToldEvenIfItsLossWasFeltFirst(t *testing.T) {
	n := newNetwork(t, fixture.Data(t), t.TempDir(), unsavedRun)
	var late *messages.Envelope
	n.once(at(5, (*messages.Envelope).GetCollect), func() {
		n.restart(n.holder.address("shard-1-0"))
		late, n.queue = n.queue[len(n.queue)-1], n.queue[:len(n.queue)-1]
	})
	n.once(at(6, (*messages.Envelope).GetTask), func() { n.queue = append(n.queue, late) })
	n.complete()
	n.wantNotices(1, "cannot go on")
	n.wantNotices(1, "was restarted after a panic: killed")
	if len(n.Steps) != 5+7 {
		t.Errorf("%d steps were taken, and one rollback makes 12", len(n.Steps))
	}
}

func TestAReloadedShardDoesNotTakeAnEmptyInboxForAGradient(t *testing.T) {
	const arguments = unsavedRun + "--replicas 1 --shards 1 --strategy uniform"
	data := fixture.Data(t)
	n := newNetwork(t, data, t.TempDir(), arguments)
	toShard := func(matches func(*messages.Envelope) bool) func(*messages.Envelope) bool {
		return func(message *messages.Envelope) bool {
			return matches(message) && strings.HasSuffix(message.To, "shard-1-0")
		}
	}
	var load *messages.Envelope
	n.tamper = func(message *messages.Envelope) {
		if load == nil && toShard(moments["copying"])(message) {
			load = message
		}
	}
	n.once(toShard(at(3, (*messages.Envelope).GetCollect)), func() {
		n.restart(load.To)
		n.queue = n.queue[:len(n.queue)-1] // the word of it is lost, and a copy of the old call arrives
		n.holder.actor("shard-1-0").Handle(t.Context(), load)
	})
	n.mustGive(undisturbed(t, data, arguments))
}
