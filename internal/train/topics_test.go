package train_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/messages"
	"chorus/tests/fixture"
)

// topicOf makes a small topic that the gate can learn: the longest sentences.
func topicOf(source []int32) uint8 {
	if len(source) > 5 {
		return 1
	}
	return 0
}

// splitByTopic stores the labels, as train does, unless the run has them.
func (n *network) splitByTopic() {
	var err error
	if n.topics, err = run.OpenTopicLabels(n.dir, n.data, 2); err != nil {
		term, err := run.TakeTerm(n.t.Context(), n.dir)
		fixture.Must(n.t, err)
		fixture.Must(n.t, errors.Join(term.WriteTopicLabels(n.t.Context(), n.data, 2, func(_ context.Context, pairs *store.Pairs, emit func([]uint8) error) error {
			labels := make([]uint8, pairs.Len())
			for i := range labels {
				pair, err := pairs.At(int64(i))
				fixture.Must(n.t, err)
				labels[i] = topicOf(pair.Source)
			}
			return emit(labels)
		}), term.Close()))
		n.topics, err = run.OpenTopicLabels(n.dir, n.data, 2)
		fixture.Must(n.t, err)
	}
	n.t.Cleanup(func() { fixture.Must(n.t, n.topics.Close()) })
}

func TestEachComponentReadsItsOwnTopicForItsOwnEpochs(t *testing.T) {
	data, dir := fixture.Data(t), t.TempDir()
	read := map[int64]int{}
	for _, epochs := range []string{"1", "2"} { // the smaller topic finishes, and then goes on
		n := newNetwork(t, data, dir, "--strategy topic -k 2 --shared-steps 0 --validate-every 20 --epochs "+epochs)
		n.tamper = func(message *messages.Envelope) {
			if task := message.GetTask(); task.GetKind() == messages.Task_KIND_GRADIENT {
				for _, pair := range task.Pairs {
					if read[pair.Index]++; int32(topicOf(pair.Source)) != task.Component {
						t.Fatalf("component %d got pair %d", task.Component, pair.Index)
					}
				}
			}
		}
		n.mustEnd(messages.Finished_REASON_COMPLETE)
		if last := n.Steps[len(n.Steps)-1].Components; last[0].TargetTokens == 0 || last[1].TargetTokens != 0 {
			t.Errorf("in the last step the components did %+v", last)
		}
		if gate := n.Validations[len(n.Validations)-1].Validation; gate.GateMajority == 0 || (epochs == "2" && gate.GateAccuracy <= gate.GateMajority) {
			t.Errorf("the gate scored %+v", gate)
		}
	}
	thrice := 0
	for i := range data.Pairs {
		if read[i] < 2 || read[i] > 3 {
			t.Fatalf("pair %d was read %d times in two epochs", i, read[i])
		}
		thrice += read[i] - 2
	}
	if thrice >= 2*6 { // what fills each component's last batch
		t.Errorf("%d pairs were read a third time", thrice)
	}
}

func TestAComponentStopsAndIsKeptAtItsOwnBest(t *testing.T) {
	dir := t.TempDir()
	n := newNetwork(t, fixture.Data(t), dir, "--strategy topic -k 2 --shared-steps 0 --validate-every 2 --average 1 --patience 2 --steps 12 --learning-rate 0.01")
	// From its second validation on, component 1's newest weights score badly.
	spoilt := map[uint64]bool{}
	n.tamper = func(message *messages.Envelope) {
		if task := message.GetTask(); task.GetKind() == messages.Task_KIND_SCORE {
			spoilt[message.Call] = task.Component == 1 && message.Step > 2 && task.Weights[0].Parts[0].Name[0] == 's'
		}
		for i := range message.GetTaskResult().GetLogProbs() {
			if spoilt[message.Call] {
				message.GetTaskResult().LogProbs[i] = -math.MaxFloat32 / 1e36
			}
		}
	}
	n.mustEnd(messages.Finished_REASON_COMPLETE)
	n.wantNotices(1, "step 6: component 1 stops")
	checkpoint, err := run.LatestCheckpoint(dir, nil)
	fixture.Must(t, err)
	defer checkpoint.Close()
	if topics := checkpoint.Progress.Topics; topics[0].Steps != 12 || topics[1].Steps != 6 || topics[1].Best[0] != 2 {
		t.Errorf("got %+v", topics)
	}
	if last := n.Validations[len(n.Validations)-1].Validation; last.Of(1)[0] != 2 || last.Of(0)[0] != 12 {
		t.Errorf("the last candidate is %+v", last)
	}
}
