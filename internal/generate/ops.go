package generate

import (
	"context"

	"chorus/internal/sched"
	"chorus/messages"
)

type rewind struct{ corpus corpus }

func (r rewind) Do(_ context.Context, l *sched.Lease) error { return r.corpus.rewind(l) }

// exchange writes the results that are done, and reads as many batches as there is room for.
type exchange struct {
	corpus corpus
	done   []*messages.TaskResult
	room   int

	read []*sched.Task
}

func (e *exchange) Do(_ context.Context, l *sched.Lease) error {
	for _, result := range e.done {
		if err := l.Term.Check(); err != nil { // a successor appends to the same files
			return err
		}
		if err := e.corpus.write(result); err != nil {
			return err
		}
	}
	l.Observer.Translated(e.corpus.written())
	for len(e.read) < e.room {
		batch, err := e.corpus.read()
		if batch == nil || err != nil {
			return err
		}
		e.read = append(e.read, batch)
	}
	return nil
}

type save struct {
	corpus   corpus
	finished bool
}

func (s save) Do(_ context.Context, l *sched.Lease) error {
	if err := l.Term.Check(); err != nil {
		return err
	} else if s.finished {
		return s.corpus.finish()
	}
	return s.corpus.save()
}
