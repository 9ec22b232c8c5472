package roles

import (
	"context"

	"chorus/messages"
)

// A worker runs tasks on one device, for one term.
type worker struct {
	computer

	// The newest task, so that a repeat is answered and not computed again.
	call   uint64
	result *messages.TaskResult
}

// A computer does a worker's tasks.
type computer interface {
	// reserve allocates all that they will need, once.
	reserve() error
	compute(ctx context.Context, in *messages.Envelope, traffic *messages.Traffic) (*messages.TaskResult, error)
	Close()
}

func (w *worker) Handle(ctx context.Context, in *messages.Envelope) []*messages.Envelope {
	if in.Call < w.call || in.Cancel != 0 {
		return nil
	}
	if err := w.reserve(); err != nil {
		return refuse(in, err)
	}
	if in.Reserve {
		return answerDone(in, &messages.Done{})
	}
	if in.Call > w.call || w.result == nil {
		w.call, w.result = in.Call, nil
		traffic := &messages.Traffic{}
		result, err := w.compute(ctx, in, traffic)
		if err != nil {
			return refuse(in, err)
		}
		w.result, result.Traffic = result, traffic
	}
	return Answer(in, &messages.Envelope{TaskResult: w.result})
}
