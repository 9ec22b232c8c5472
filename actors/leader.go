package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chorus/cluster"
	"chorus/internal/run"
	"chorus/internal/step"
	"chorus/messages"
)

const (
	// A node that gossip counts alive is still lost after so long with no message.
	silence = 10 * time.Second
	// A new coordinator gives the nodes that gossip knows this long to answer.
	rollCall = 3 * tickInterval
)

// A leader takes a run's term and runs the coordinator, whose clock and news it is.
type leader struct {
	post
	// name is its node's.
	name, id, dir string
	stage         *stage
	board         *board // its node's
	cancel        func()
	// done gets how the coordinator ended, or nil if the term was not to be had.
	done chan *messages.Finished

	reports map[string]report
	// clock counts ticks, so that a pause of this process is nobody's silence.
	clock time.Duration
}

type report struct {
	node *messages.Node
	time time.Duration
}

func startLeader(node *cluster.Node, board *board, name string, host *step.Host, id, dir string, log func(string)) *leader {
	ctx, cancel := context.WithCancel(context.Background())
	l := &leader{
		post: post{node: node}, name: name, id: id, dir: dir, stage: newStage(node, id), board: board, cancel: cancel,
		done: make(chan *messages.Finished, 1), reports: map[string]report{},
	}
	go func() {
		defer cancel()
		events := publisher{l, log}
		job := &step.Job{Host: host, Now: time.Now, Observer: events, Translated: events.Translated}
		finished, err := l.lead(ctx, job)
		if job.Term == nil && len(node.Members()) > 1 && !errors.Is(err, run.ErrInUse) && ctx.Err() == nil {
			log("cannot take the run's term, which is left to others: " + err.Error())
			l.done <- nil
			return
		}
		if err = errors.Join(err, job.Close()); errors.Is(err, run.ErrInUse) || errors.Is(err, run.ErrDeposed) || ctx.Err() != nil {
			finished = nil
		} else if err != nil && finished.GetError() == "" {
			finished = failure(err)
		}
		l.done <- finished
	}()
	return l
}

// abort gives the term up without saving.
func (l *leader) abort() {
	l.cancel()
	<-l.done
}

func (l *leader) lead(ctx context.Context, job *step.Job) (finished *messages.Finished, err error) {
	if job.Term, err = run.TakeTerm(ctx, l.dir); err != nil {
		return nil, err
	}
	if job.Submission, err = run.ReadSubmission(l.dir); err != nil {
		return nil, err
	}
	if finished := endOf(job.Submission, l.id); finished != nil {
		return finished, nil
	}
	if finished, err = l.coordinate(ctx, job); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		finished = failure(err)
	}
	if finished.Reason == messages.Finished_REASON_HANDED_OVER || finished.Reason == messages.Finished_REASON_DEPOSED {
		return finished, nil
	}
	job.Ending, job.Error = reasonText(finished.Reason), finished.Error
	return finished, job.Term.WriteSubmission(job.Submission)
}

func (l *leader) coordinate(ctx context.Context, job *step.Job) (_ *messages.Finished, err error) {
	if err := job.Open(); err != nil {
		return nil, err
	}
	if l.post, err = openPost(l.node, step.LeaderName); err != nil {
		return nil, err
	}
	defer l.close()
	reporter, roles := newReporter(l, job), job.Roles()
	defer reporter.close()
	defer l.stage.Clear()
	newCoordinator := roles[step.CoordinatorName]
	roles[step.CoordinatorName] = func() step.Role { return watched{newCoordinator(), reporter} }
	for name, newRole := range roles {
		if err := l.stage.Start(name, 0, newRole); err != nil {
			return nil, err
		}
	}
	coordinator := messages.Address(l.node.ID(), step.CoordinatorName)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	called, stopping := false, false
	tick := func() {
		l.send(coordinator, l.id, &messages.Envelope{Body: &messages.Envelope_Tick{Tick: &messages.Tick{Nodes: l.live()}}})
		if stopping { // again each time, since a coordinator that restarts forgets
			l.send(coordinator, l.id, &messages.Envelope{Body: &messages.Envelope_Stop{Stop: &messages.Stop{}}})
		}
	}

	l.announce(job.Term.Number())
	reporter.send()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-ticker.C:
			l.announce(job.Term.Number())
			reporter.send()
			l.clock += tickInterval
			if called = called || l.clock >= rollCall; called {
				tick()
			}
		case in := <-l.inbox:
			switch {
			case in.Run != l.id:
			case in.GetFinished() != nil:
				return in.GetFinished(), nil
			case in.GetNode() != nil && in.Term > job.Term.Number():
				// Its calls go unanswered now, so the coordinator might not write, and find out, for long.
				return &messages.Finished{Reason: messages.Finished_REASON_DEPOSED, Error: fmt.Sprintf("%v in %s: term %d is taken", run.ErrDeposed, l.dir, in.Term)}, nil
			case in.GetNode() != nil:
				l.note(in)
				if !called && len(l.live()) == len(l.node.Members()) {
					called = true
					tick()
				}
			case in.GetStop() != nil && !stopping:
				if stopping = true; called {
					tick()
				}
			case in.GetControl() != nil:
				in.To = coordinator
				l.node.Send(in)
			case in.GetRestarted() != nil:
				tick()
				in.To = coordinator
				l.node.Send(in)
			}
		}
	}
}

func (l *leader) announce(term int64) {
	message := announcement(l.dir, true)
	message.Term = term
	l.send(everyAgent, l.id, message)
}

// note keeps a node's report. The coordinator never hears of a node that gossip
// does not list, so such a one is let go from here.
func (l *leader) note(in *messages.Envelope) {
	node := in.GetNode()
	l.reports[node.Id] = report{node, l.clock}
	if node.Leaving && !slices.ContainsFunc(l.node.Members(), func(member cluster.Member) bool { return member.ID == node.Id }) {
		l.send(in.From, l.id, &messages.Envelope{Body: &messages.Envelope_Release{Release: &messages.Release{}}})
	}
}

// live lists the nodes that serve the run, as both gossip and NATS have it.
func (l *leader) live() (nodes []*messages.Node) {
	for _, member := range l.node.Members() {
		if r, known := l.reports[member.ID]; known && l.clock-r.time < silence {
			nodes = append(nodes, r.node)
		}
	}
	return nodes
}

const reasonPrefix = "REASON_"

func reasonText(reason messages.Finished_Reason) string {
	return strings.ToLower(strings.TrimPrefix(reason.String(), reasonPrefix))
}

// endOf returns how an invocation ended by its run's newest submission, or nil if it goes on.
func endOf(newest run.Submission, id string) *messages.Finished {
	switch {
	case newest.ID != id:
		return failure(fmt.Errorf("%w: another command has taken it over", run.ErrDeposed))
	case newest.Ending != "":
		reason := messages.Finished_Reason_value[reasonPrefix+strings.ToUpper(newest.Ending)]
		return &messages.Finished{Reason: messages.Finished_Reason(reason), Error: newest.Error}
	}
	return nil
}
