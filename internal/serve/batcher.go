package serve

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A TranslateFunc returns from one to nBest translations of each line, best first. The first
// ones of a line must depend neither on the other lines nor on nBest. It is called once at a time.
type TranslateFunc func(ctx context.Context, lines []string, nBest int) ([][]string, error)

// A job is the lines of one request.
type job struct {
	ctx   context.Context
	lines []string
	nBest int
	taken int // lines that have gone into batches

	lists [][]string
	ended bool
	done  chan error
}

// A batcher gives one model the lines of many jobs.
type batcher struct {
	translate  TranslateFunc
	batchBytes int
	arrived    chan struct{}

	mutex sync.Mutex
	turns []*job // those with lines not yet taken, next first
}

func newBatcher(translate TranslateFunc, batchBytes int) *batcher {
	return &batcher{translate: translate, batchBytes: batchBytes, arrived: make(chan struct{}, 1)}
}

// submit waits for the translations of lines. Once ctx has ended, no more of them are begun.
func (b *batcher) submit(ctx context.Context, lines []string, nBest int) ([][]string, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	j := &job{ctx: ctx, lines: lines, nBest: nBest, done: make(chan error, 1)}
	b.add(j)
	defer b.remove(j)
	select {
	case err := <-j.done:
		return j.lists, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *batcher) add(j *job) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.turns = append(b.turns, j)
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *batcher) remove(j *job) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.withdraw(j)
}

// withdraw needs the mutex.
func (b *batcher) withdraw(j *job) {
	if j.taken < len(j.lines) {
		b.turns = slices.DeleteFunc(b.turns, func(other *job) bool { return other == j })
	}
}

// run translates batches until ctx ends.
func (b *batcher) run(ctx context.Context) {
	for b.await(ctx, 1, nil) {
		next, start := b.take(), time.Now()
		lists, err := b.translateBatch(ctx, next)
		clients := b.deliver(next, lists, err)

		// Clients that have just been answered often send again at once. Starting without them would
		// split the clients for good into two half batches, so they get a small part of a batch's time.
		if clients > 1 {
			b.await(ctx, clients, time.After(min(time.Since(start)/8, 20*time.Millisecond)))
		}
	}
}

// await reports whether so many jobs, or a full batch, came before the deadline.
func (b *batcher) await(ctx context.Context, jobs int, deadline <-chan time.Time) bool {
	for {
		if waiting, full := b.backlog(); full || waiting >= jobs {
			return true
		}
		select {
		case <-b.arrived:
		case <-deadline:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// backlog counts the jobs that wait for a turn, and reports whether they fill a batch.
func (b *batcher) backlog() (jobs int, full bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	room := b.batchBytes
	for _, j := range b.turns {
		for _, line := range j.lines[j.taken:] {
			if room -= len(line); room <= 0 {
				return len(b.turns), true
			}
		}
	}
	return len(b.turns), false
}

type batch struct {
	lines  []string
	owners []*job // of each line
	nBest  int
}

// take fills a batch with a line from each job in turn, so that a long job delays a short one little.
func (b *batcher) take() (next batch) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for room := b.batchBytes; room > 0 && len(b.turns) > 0; {
		j := b.turns[0]
		b.turns[0], b.turns = nil, b.turns[1:]
		if j.ctx.Err() != nil {
			continue
		}
		line := j.lines[j.taken]
		next.lines, next.owners, next.nBest = append(next.lines, line), append(next.owners, j), max(next.nBest, j.nBest)
		room -= len(line)
		if j.taken++; j.taken < len(j.lines) {
			b.turns = append(b.turns, j)
		}
	}
	return next
}

// translateBatch gives up when the last client of the batch has gone.
func (b *batcher) translateBatch(ctx context.Context, next batch) ([][]string, error) {
	if len(next.lines) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var wanted atomic.Int64
	wanted.Store(int64(len(next.owners)))
	for _, j := range next.owners {
		stop := context.AfterFunc(j.ctx, func() {
			if wanted.Add(-1) == 0 {
				cancel()
			}
		})
		defer stop()
	}
	return b.translate(ctx, next.lines, next.nBest)
}

// deliver returns the number of jobs that have ended with the batch or still wait.
func (b *batcher) deliver(translated batch, lists [][]string, err error) (jobs int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for i, j := range translated.owners {
		if j.ended {
			continue
		}
		if err == nil {
			j.lists = append(j.lists, lists[i][:min(j.nBest, len(lists[i]))])
		}
		if j.ended = err != nil || len(j.lists) == len(j.lines); j.ended {
			b.withdraw(j)
			j.done <- err
			jobs++
		}
	}
	return jobs + len(b.turns)
}
