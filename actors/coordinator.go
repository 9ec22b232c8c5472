package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"chorus/gpu"
	"chorus/internal/admin"
	"chorus/internal/generate"
	"chorus/internal/monitor"
	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/internal/train"
	"chorus/internal/train/routing"
	"chorus/messages"
)

// lead takes the run's term and runs its job. It returns nil if the run is left to another node.
func (l *leader) lead(ctx context.Context) *messages.Finished {
	term, err := run.TakeTerm(ctx, l.dir)
	var finished *messages.Finished
	if err == nil {
		finished, err = l.runJob(ctx, &sched.Lease{Term: term, Host: l.agent.host})
		err = errors.Join(err, term.Close())
	} else if len(l.agent.Node.Members()) > 1 && !errors.Is(err, run.ErrInUse) && ctx.Err() == nil {
		l.agent.log.Print("cannot take the run's term, which is left to others: " + err.Error())
		return nil
	}
	switch {
	case errors.Is(err, run.ErrInUse) || errors.Is(err, run.ErrDeposed) || ctx.Err() != nil:
		return nil
	case err != nil && finished.GetError() == "":
		return failure(err)
	}
	return finished
}

// runJob runs the job unless it has ended, and records its end in the submission.
func (l *leader) runJob(ctx context.Context, lease *sched.Lease) (finished *messages.Finished, err error) {
	if lease.Submission, err = run.ReadSubmission(l.dir); err != nil {
		return nil, err
	}
	if finished := endOf(lease.Submission, l.id); finished != nil {
		return finished, nil
	}
	if finished, err = l.coordinate(ctx, lease); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		finished = failure(err)
	}
	if finished.Reason == messages.Finished_REASON_DEPOSED {
		return finished, nil
	}
	return finished, lease.SignOff(finished)
}

// signature names this node for a successor. That of a one-process run has only its process to go by.
func (l *leader) signature() string {
	host, _ := os.Hostname() // taking the term has needed it
	return cmp.Or(l.agent.self.Name, fmt.Sprintf("local (process %d on %s)", os.Getpid(), host))
}

// A plan is an open job of either kind.
type plan interface {
	NewJob() sched.Job
	// Helpers are the roles that work beside the coordinator, on a node with these devices, by name.
	Helpers(devices []gpu.Device) map[string]roles.Role
	Close() error
}

// open opens the job in the lease's folder, and says what the admin service is to show of it.
func open(ctx context.Context, lease *sched.Lease) (plan, messages.Status, *monitor.Meter, error) {
	if dir := lease.Term.Dir(); !generate.Is(dir) {
		p, err := train.Open(dir, lease.Submission)
		if err != nil {
			return nil, messages.Status{}, nil, err
		}
		status, meter := admin.Describe(p)
		return p, status, meter, nil
	}
	p, err := generate.Open(ctx, lease)
	if err != nil {
		return nil, messages.Status{}, nil, err
	}
	status := messages.Status{
		ID: lease.ID, Run: lease.Term.Dir(), From: p.From, To: p.To, Strategy: p.Strategy, Components: p.Components,
		Sentences: &messages.Sentences{Total: p.Sentences},
	}
	return p, status, monitor.NewMeter(routing.Order{}, 0, p.Deadline), nil
}

// coordinate runs the coordinator and its helpers until it finishes.
func (l *leader) coordinate(ctx context.Context, lease *sched.Lease) (_ *messages.Finished, err error) {
	logged, saved := admin.Reached(l.dir)
	fault, err := lease.TakeOver(l.signature(), logged, saved)
	if err != nil {
		return nil, err
	}
	plan, status, meter, err := open(ctx, lease)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, plan.Close()) }()
	if l.Mailbox, err = l.agent.Node.Listen(messages.LeaderName); err != nil {
		return nil, err
	}
	defer l.Close()
	reporter := l.agent.service.NewReporter(lease, status, meter)
	if lease.Observer = reporter; fault != "" {
		reporter.Notice(fault)
	}
	defer reporter.Close()
	defer l.group.Clear()
	err = l.group.Start(roles.CoordinatorName, 0, func() roles.Role {
		return roles.OfTerm(l.id, 0, coordinator{sched.New(lease, plan.NewJob()), reporter})
	})
	for name, helper := range plan.Helpers(l.agent.host.Devices) {
		err = errors.Join(err, l.group.Start(name, 0, func() roles.Role { return roles.OfTerm(l.id, 0, helper) }))
	}
	if err != nil {
		return nil, err
	}
	return l.drive(ctx, messages.Address(l.Node.ID(), roles.CoordinatorName), lease.Term, reporter)
}

// A coordinator is a scheduler whose job's status goes to a Reporter.
type coordinator struct {
	*sched.Scheduler
	reporter *admin.Reporter
}

func (c coordinator) Handle(ctx context.Context, in *messages.Envelope) []*messages.Envelope {
	out := c.Scheduler.Handle(ctx, in)
	c.reporter.Handled(in, c.Standing())
	return out
}

// endOf returns how the submission with this id ended, given its run's newest, or nil if it goes on.
func endOf(newest run.Submission, id string) *messages.Finished {
	switch {
	case newest.ID != id:
		return failure(fmt.Errorf("%w: another command has taken it over", run.ErrDeposed))
	case newest.Ending != "":
		return &messages.Finished{Reason: messages.ParseEnding(newest.Ending), Error: newest.Error}
	}
	return nil
}

// failure replaces invalid UTF-8 in the text, which protobuf would refuse to send.
func failure(err error) *messages.Finished {
	return &messages.Finished{Reason: messages.Finished_REASON_FAILED, Error: strings.ToValidUTF8(err.Error(), "?")}
}
