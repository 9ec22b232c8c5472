package corpus

import (
	"cmp"
	"context"
	"sync"
)

// inOrder has workers do the jobs that produce emits, and gives them to commit in that order, on the caller's
// goroutine. At most two jobs for each worker are under way. The jobs before one that fails are all committed, unless
// ctx ends, and no goroutine outlives the call.
func inOrder[Job any](ctx context.Context, workers int,
	produce func(ctx context.Context, emit func(Job) error) error,
	work func(context.Context, Job) error,
	commit func(Job) error,
) error {
	type pending struct {
		job  Job
		done chan error
	}
	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	waiting, ordered := make(chan pending, 2*workers), make(chan pending, 2*workers)
	var produceErr error
	group.Go(func() {
		defer close(ordered)
		defer close(waiting)
		produceErr = produce(ctx, func(job Job) error {
			t := pending{job, make(chan error, 1)}
			select {
			case ordered <- t:
				waiting <- t
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for range workers {
		group.Go(func() {
			for t := range waiting {
				err := ctx.Err()
				if err == nil {
					err = work(ctx, t.job)
				}
				t.done <- err
			}
		})
	}
	for t := range ordered {
		if err := cmp.Or(<-t.done, ctx.Err()); err != nil {
			return err
		}
		if err := commit(t.job); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), produceErr)
}
