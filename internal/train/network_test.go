package train_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/transformer"
	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/messages"
	"chorus/tests/fixture"
)

const (
	runID        = "test"
	tickInterval = 250 * time.Millisecond
	// suspicion is how long a silent node still counts as alive, and keeps its term.
	suspicion = 3 * time.Second
)

// A network plays one invocation of a run on simulated nodes, on one goroutine and
// with a clock of its own. It stands in for their agents and leaders too.
type network struct {
	fixture.Observer
	t          *testing.T
	dir        string
	data       *store.Data
	topics     *run.TopicLabels
	settings   settings.Settings
	model      *transformer.Model
	submission run.Submission

	nodes []*node
	// cards are what the helpers of each coordinator get.
	cards []gpu.Device
	// holder has the run's term. A node that lost it while frozen may not know yet.
	holder   *node
	finished *messages.Finished

	queue, held []*messages.Envelope
	now         time.Time
	timers      []timer
	// What each message and each pull adds to the clock.
	latency, pullTime time.Duration

	// The chances of each fault for a message or a pull. Without random there are none,
	// and messages keep their order.
	random                       *rand.Rand
	drop, repeat, kill, failPull float64
	pullsFailUntil               time.Time
	// tamper sees each message before it is delivered, and hold may keep it waiting.
	tamper func(*messages.Envelope)
	hold   func(*messages.Envelope) bool

	coordinatorTime time.Duration // by the real clock
}

type timer struct {
	due  time.Time
	fire func()
}

// newNetwork plans a run in dir with train's flags. Unless nodes are added, it gets
// one with one device.
func newNetwork(t *testing.T, data *store.Data, dir, arguments string) *network {
	t.Helper()
	n := &network{
		t: t, dir: dir, data: data, submission: run.Submission{ID: runID}, now: time.Unix(0, 0), latency: 10 * time.Millisecond,
		tamper: func(*messages.Envelope) {}, hold: func(*messages.Envelope) bool { return false },
	}
	n.settings, n.model = fixture.Plan(t, data, arguments)
	if n.settings.SplitsByTopic() {
		n.splitByTopic()
	}
	return n
}

func (n *network) clock() time.Time { return n.now }

func (n *network) chance(p float64) bool { return n.random != nil && n.random.Float64() < p }

// pick chooses among so many: the first, unless the network is random.
func (n *network) pick(among int) int {
	if n.random == nil {
		return 0
	}
	return n.random.IntN(among)
}

// after runs fire at the first tick after a while.
func (n *network) after(while time.Duration, fire func()) {
	n.timers = append(n.timers, timer{n.now.Add(while), fire})
}

// once runs fire before the first message that matches is delivered.
func (n *network) once(matches func(*messages.Envelope) bool, fire func()) {
	others, fired := n.tamper, false
	n.tamper = func(message *messages.Envelope) {
		if others(message); !fired && matches(message) {
			fired = true
			fire()
		}
	}
	n.t.Cleanup(func() {
		if !fired {
			n.t.Error("a planned event never happened")
		}
	})
}

// tell sends a message to every coordinator, as their leaders would.
func (n *network) tell(from string, message *messages.Envelope) {
	for _, to := range n.nodes {
		if to.lease != nil {
			own := proto.CloneOf(message)
			own.Run, own.From, own.To = runID, from, to.address(roles.CoordinatorName)
			n.queue = append(n.queue, own)
		}
	}
}

func (n *network) stop() {
	n.tell(n.holder.address(messages.LeaderName), &messages.Envelope{Stop: true})
}

// run delivers messages until the run has ended.
func (n *network) run() *messages.Finished {
	n.t.Helper()
	if len(n.nodes) == 0 {
		n.addNode(1)
	}
	defer func() {
		for _, node := range n.nodes {
			node.exit()
		}
	}()
	nextTick := n.now
	for range 500_000 {
		if len(n.queue) == 0 && n.now.Before(nextTick) {
			n.now = nextTick
		}
		if !n.now.Before(nextTick) {
			n.tick()
			nextTick = n.now.Add(tickInterval)
		}
		if n.chance(n.kill) {
			n.restartAny()
		}
		if len(n.queue) > 0 {
			n.passOne()
		}
		if n.finished != nil {
			return n.finished
		}
	}
	n.t.Fatalf("the run does not end; its notices:\n%s", n.notices())
	return nil
}

func (n *network) tick() {
	timers := n.timers
	n.timers = nil
	for _, timer := range timers {
		if n.now.Before(timer.due) {
			n.timers = append(n.timers, timer)
		} else {
			timer.fire()
		}
	}
	n.queue, n.held = append(n.queue, n.held...), nil
	n.elect()
	for _, node := range n.nodes {
		if node.lease != nil && !node.frozen {
			n.queue = append(n.queue, &messages.Envelope{
				Run: runID, From: node.address(messages.LeaderName), To: node.address(roles.CoordinatorName), Tick: &messages.Tick{},
			})
		}
	}
}

func (n *network) passOne() {
	i := n.pick(len(n.queue))
	message := n.queue[i]
	from, to := n.nodeOf(message.From), n.nodeOf(message.To)
	waits := to.frozen || n.hold(message)
	if waits || !n.chance(n.repeat) {
		n.queue = slices.Delete(n.queue, i, i+1)
	}
	if waits {
		n.held = append(n.held, message)
		return
	}
	if message = proto.CloneOf(message); message.GetTick() == nil {
		n.now = n.now.Add(n.latency)
	}
	if task := message.GetTask(); task != nil {
		task.Pairs, _ = to.host.PairsOf(task) // for tests to read; a stale task has none
	}
	if !n.chance(n.drop) && from.side == to.side && from.linked(to) {
		n.tamper(message)
		to.receive(message)
	}
}

func (n *network) notices() string { return strings.Join(n.Notices, "\n") }

func (n *network) mustEnd(reason messages.Finished_Reason) *messages.Finished {
	n.t.Helper()
	finished := n.run()
	if finished.Reason != reason {
		n.t.Fatalf("the run ended with %v, want %v; its notices:\n%s", finished, reason, n.notices())
	}
	return finished
}

func (n *network) complete() fixture.Outcome {
	n.t.Helper()
	n.mustEnd(messages.Finished_REASON_COMPLETE)
	return fixture.ReadOutcome(n.t, n.dir)
}

func (n *network) mustGive(want fixture.Outcome) {
	n.t.Helper()
	if got := n.complete(); got != want {
		n.t.Errorf("got %v, want %v; the notices:\n%s", got, want, n.notices())
	}
}

func undisturbed(t *testing.T, data *store.Data, arguments string) fixture.Outcome {
	t.Helper()
	return newNetwork(t, data, t.TempDir(), arguments).complete()
}
