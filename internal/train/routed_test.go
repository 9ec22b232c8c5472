package train_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"chorus/gpu"
	"chorus/gpu/cpu"
	"chorus/internal/run"
	"chorus/internal/train/routing"
	"chorus/messages"
	"chorus/tests/fixture"
)

func TestRoutersSpareTheComponentsTheEStep(t *testing.T) {
	data, dir := fixture.Data(t), t.TempDir()
	n := newNetwork(t, data, dir, "-k 2 --batch 40 --shared-steps 2 --steps 8")
	var validated int64
	var given [2][][]int32
	n.tamper = func(message *messages.Envelope) {
		switch task := message.GetTask(); {
		case task == nil || message.Step < 2:
		case task.Kind != messages.Task_KIND_GRADIENT:
			validated += int64(len(task.Pairs))
		case len(task.Pairs) != 40:
			t.Errorf("component %d got %d pairs", task.Component, len(task.Pairs))
		default:
			for _, pair := range task.Pairs {
				given[task.Component] = append(given[task.Component], pair.Source)
			}
		}
	}
	n.mustEnd(messages.Finished_REASON_COMPLETE)
	if validated != 2*data.Dev.Len() {
		t.Errorf("%d pairs were scored or translated, and the development set has %d", validated, data.Dev.Len())
	}

	m, err := run.OpenModel(dir)
	fixture.Must(t, err)
	defer m.Close()
	for z, sources := range given {
		elsewhere := slices.DeleteFunc(m.Gate.LogPriors(sources), func(logPrior []float64) bool { return routing.Likeliest(logPrior) == z })
		if len(sources) != 6*40 || len(elsewhere) > len(sources)/8 {
			t.Errorf("translation would send %d of component %d's %d pairs to the other", len(elsewhere), z, len(sources))
		}
	}
}

func TestAStepIsRoutedWhileTheOneBeforeComputes(t *testing.T) {
	for _, local := range []int64{1, 3} {
		n := newNetwork(t, fixture.Data(t), t.TempDir(), fmt.Sprint("-k 2 --replicas 2 --shared-steps 0 --steps 9 --validate-every 9 --local-steps ", local))
		routed := map[int64]int{}
		n.tamper = func(message *messages.Envelope) {
			if message.Assignment != nil {
				routed[message.Step]++
			}
			if next := message.Step + local; message.GetUpdate() != nil && next < 9 && routed[next+local-1] != 1 {
				t.Errorf("%d local steps: at the update of step %d, these are routed: %v", local, message.Step, routed)
			}
		}
		n.hold = func(message *messages.Envelope) bool { return message.GetTask() != nil && len(n.queue) > 1 } // tasks take longest
		if n.complete(); len(routed) != 9 {
			t.Errorf("%d local steps: these are routed: %v", local, routed)
		}
	}
}

// A failingCard sums for the routers so many times.
type failingCard struct {
	gpu.Device
	table *failingTable
}

type failingTable struct {
	gpu.HostTable
	left int
}

func (c failingCard) NewTable(host gpu.HostTable) (gpu.Table, error) {
	c.table.HostTable = host
	return c.table, nil
}

func (f *failingTable) Sum(sums []float32, bags gpu.Bags) error {
	if f.left--; f.left < 0 {
		return errors.New("it fell off the bus")
	}
	return f.HostTable.Sum(sums, bags)
}

func TestARunOutlivesTheCardOfItsRouters(t *testing.T) {
	const arguments = "-k 2 --shared-steps 2 --steps 8"
	n, device := newNetwork(t, fixture.Data(t), t.TempDir(), arguments), cpu.New(1)
	defer func() { fixture.Must(t, device.Close()) }()
	n.cards = []gpu.Device{failingCard{device, &failingTable{left: 3}}}
	n.mustGive(undisturbed(t, n.data, arguments))
	n.wantNoStepTwice()
	n.wantNotices(1, "which changes no result. The cause: it fell off the bus")
}

// slowPair has a node for each of two components. The second holds back its gradient of step 2 for five seconds.
// It calls ahead with each step that the first begins meanwhile.
func slowPair(t *testing.T, arguments string, ahead func(n *network, step int64)) *network {
	n := newNetwork(t, fixture.Data(t), t.TempDir(), arguments)
	n.addNodes(2, 1)
	var held time.Time
	holding := func() bool { return !held.IsZero() && n.now.Sub(held) < 5*time.Second }
	n.hold = func(message *messages.Envelope) bool {
		slow := message.GetCollect() != nil && message.Step == 2 && strings.HasPrefix(message.To, "node-2")
		if slow && held.IsZero() {
			held = n.now
		}
		return slow && holding()
	}
	n.tamper = func(message *messages.Envelope) {
		if task := message.GetTask(); task.GetKind() == messages.Task_KIND_GRADIENT && task.Component == 0 && holding() {
			ahead(n, message.Step)
		}
	}
	return n
}

const twoApart = "-k 2 --replicas 1 --shared-steps 0 --steps 16 --validate-every 12 --checkpoint-epochs 100 --strategy "

func TestASlowNodeHoldsUpOnlyItsOwnComponent(t *testing.T) {
	for strategy, want := range map[string]int64{"routed": 11, "uniform": 11, "topic": 11, "dynamic": 2} {
		furthest := int64(2)
		n := slowPair(t, twoApart+strategy, func(_ *network, step int64) { furthest = max(furthest, step) })
		if n.mustGive(undisturbed(t, n.data, twoApart+strategy)); furthest != want {
			t.Errorf("%s: the other component got to step %d, want %d", strategy, furthest, want)
		}
		for i, record := range n.Steps {
			if record.Step != int64(i+1) || !(record.Seconds > 0) {
				t.Fatalf("%s: record %d is %+v", strategy, i, record)
			}
		}
	}
}

func TestAStopLetsTheSlowComponentCatchUp(t *testing.T) {
	n := slowPair(t, twoApart+"routed", func(n *network, step int64) {
		if step == 6 {
			n.stop()
		}
	})
	n.mustEnd(messages.Finished_REASON_STOPPED)
	if steps, err := run.CheckpointSteps(n.dir); err != nil || fmt.Sprint(steps) != "[7]" {
		t.Errorf("the checkpoints are of steps %v: %v", steps, err)
	}
	newNetwork(t, n.data, n.dir, twoApart+"routed").mustGive(undisturbed(t, n.data, twoApart+"routed"))
}

func TestAControlBearsOnNoStepThatAComponentHasTaken(t *testing.T) {
	var from int64
	n := slowPair(t, twoApart+"routed", func(n *network, step int64) {
		if step == 6 {
			n.control(adjustment(new(0.5), nil))
		}
	})
	n.once(func(message *messages.Envelope) bool {
		from = max(from, message.GetControlled().GetStep())
		return from > 0
	}, func() {})
	got := n.complete()

	calm := newNetwork(t, n.data, t.TempDir(), twoApart+"routed")
	calm.once(func(message *messages.Envelope) bool { return message.GetTask() != nil && message.Step == from-1 }, func() {
		calm.control(adjustment(new(0.5), nil))
	})
	if calm.mustGive(got); from != 7 {
		t.Errorf("the scale holds from step %d", from)
	}
}
