package actors

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"chorus/internal/admin"
	"chorus/internal/run"
	"chorus/internal/step"
	"chorus/messages"
)

// lead takes the run's term and runs its job. It returns nil if the run is left to another node.
func (l *leader) lead(ctx context.Context) *messages.Finished {
	term, err := run.TakeTerm(ctx, l.dir)
	var finished *messages.Finished
	if err == nil {
		job := &step.Job{Term: term, Host: l.agent.host, Now: time.Now}
		finished, err = l.runJob(ctx, job)
		err = errors.Join(err, job.Close())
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
func (l *leader) runJob(ctx context.Context, job *step.Job) (finished *messages.Finished, err error) {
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
	job.Ending, job.Error = finished.Ending(), finished.Error
	return finished, job.Term.WriteSubmission(job.Submission)
}

// coordinate runs the coordinator, the feeder and the assigner until the coordinator finishes.
func (l *leader) coordinate(ctx context.Context, job *step.Job) (_ *messages.Finished, err error) {
	if err := job.Open(); err != nil {
		return nil, err
	}
	if l.Mailbox, err = l.agent.Node.Listen(messages.LeaderName); err != nil {
		return nil, err
	}
	defer l.Close()
	reporter, roles := l.agent.service.NewReporter(job, l.dir), job.Roles()
	defer reporter.Close()
	defer l.group.Clear()
	newCoordinator := roles[step.CoordinatorName]
	roles[step.CoordinatorName] = func() step.Role { return reported{newCoordinator(), reporter} }
	for name, newRole := range roles {
		if err := l.group.Start(name, 0, newRole); err != nil {
			return nil, err
		}
	}
	return l.drive(ctx, messages.Address(l.Node.ID(), step.CoordinatorName), job.Term, reporter)
}

// reported is a coordinator whose messages a Reporter sees.
type reported struct {
	step.Role
	reporter *admin.Reporter
}

func (r reported) Handle(ctx context.Context, in *messages.Envelope) []*messages.Envelope {
	out := r.Role.Handle(ctx, in)
	r.reporter.Handled(in, out)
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
