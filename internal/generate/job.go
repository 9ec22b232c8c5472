// Package generate is the sched.Job that translates a corpus. It serves distill, whose corpus is
// prepared data, and backtranslate, whose corpus is text. It takes no step and has no shards.
package generate

import (
	"context"
	"fmt"
	"time"

	"chorus/gpu"
	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/internal/sched"
	"chorus/messages"
)

const (
	// batchesPerWorker bounds the translations that wait for an earlier batch's.
	batchesPerWorker = 4
	saveInterval     = 5 * time.Second
)

// A corpus is where the sources come from and their translations go. Only ops call its methods, but for needs and written.
type corpus interface {
	needs() roles.Needs
	// rewind begins a term: the next batch is the first that is not written.
	rewind(*sched.Lease) error
	// read returns the next batch, or nil if there is none before those under way are written.
	read() (*sched.Task, error)
	// write takes the result of the oldest batch.
	write(*messages.TaskResult) error
	written() int64
	// save makes what is written outlast a crash, and finish completes the output.
	save() error
	finish() error
	Close() error
}

// A Plan is an open corpus.
type Plan struct {
	corpus
	Deadline time.Time
	Description
}

// A Description is what a status shows of the model that translates, and of the corpus.
type Description struct {
	From, To, Strategy string
	Components         int
	Sentences          int64
}

// Is reports whether dir is the folder of such a job.
func Is(dir string) bool { return IsTeacherDir(dir) || isBacktranslation(dir) }

// Open goes on with the job in the lease's folder.
func Open(ctx context.Context, lease *sched.Lease) (*Plan, error) {
	if IsTeacherDir(lease.Term.Dir()) {
		return openTeacher(lease)
	}
	return openText(ctx, lease)
}

// Helpers are none, since the coordinator reads the corpus itself.
func (*Plan) Helpers([]gpu.Device) map[string]roles.Role { return nil }

type phase string

const (
	starting phase = "starting"
	placing  phase = "placing"
	// exchanging writes the batches that are done, and reads new ones.
	exchanging  phase = "writing"
	translating phase = "translating"
)

type job struct {
	*Plan
	// first counts the sentences that were written when this node took the job.
	first int64
	saved time.Time
	// translators are the workers whose translations were taken.
	translators map[int]bool

	phase     phase
	placement *sched.Placement
	// batches are those that are not written, in order.
	batches  []*sched.Task
	exchange *exchange
}

// NewJob returns the job.
func (p *Plan) NewJob() sched.Job {
	return &job{Plan: p, first: p.written(), translators: map[int]bool{}}
}

func (j *job) Restart() { j.phase, j.batches = starting, nil }

func (j *job) Close() {}

func (j *job) Status() sched.Status {
	status := sched.Status{Phase: string(j.phase), Safety: sched.Settled, Done: j.written(), Saved: true}
	if j.phase == starting || j.phase == placing {
		status.Safety = sched.Loading
	}
	return status
}

func (j *job) Save() []sched.Op { return []sched.Op{save{j.corpus, false}} }

func (j *job) Control(*messages.Control) ([]sched.Op, *messages.Controlled) {
	return nil, &messages.Controlled{Error: "the model is still translating, which can only be stopped"}
}

func (j *job) Advance(now time.Time, _ bool) (work sched.Work) {
	switch j.phase {
	case starting:
		j.phase, j.placement = placing, &sched.Placement{Needs: j.needs()}
		if work.Place = j.placement; j.written() > 0 {
			work.Ops = []sched.Op{sched.Note{Kind: run.EventRecovery, Text: fmt.Sprintf("resuming after %d sentences", j.written())}}
		}
	case placing:
		j.saved = now
		work.Ops = []sched.Op{rewind{j.corpus}, j.exchangeBatches()}
	case translating:
		work.Ops = []sched.Op{j.exchangeBatches()}
	case exchanging:
		return j.translate(now)
	}
	return work
}

// exchangeBatches writes those that have no gap before them.
func (j *job) exchangeBatches() sched.Op {
	j.phase, j.exchange = exchanging, &exchange{corpus: j.corpus}
	for len(j.batches) > 0 && j.batches[0].Done() {
		j.translators[j.batches[0].Worker] = true
		j.exchange.done, j.batches = append(j.exchange.done, j.batches[0].Result), j.batches[1:]
	}
	j.exchange.room = batchesPerWorker*j.placement.Workers() - len(j.batches)
	return j.exchange
}

func (j *job) translate(now time.Time) (work sched.Work) {
	j.phase, j.batches = translating, append(j.batches, j.exchange.read...)
	switch {
	case len(j.batches) == 0:
		text := fmt.Sprintf("translated %d sentences; workers that took part: %d", j.written()-j.first, len(j.translators))
		return sched.Work{Ops: []sched.Op{save{j.corpus, true}, sched.Note{Kind: run.EventNotice, Text: text}}, End: messages.Finished_REASON_COMPLETE}
	case !j.Deadline.IsZero() && !now.Before(j.Deadline) && j.written() > j.first:
		return sched.Work{Ops: j.Save(), End: messages.Finished_REASON_OUT_OF_TIME}
	case now.Sub(j.saved) >= saveInterval:
		j.saved, work.Ops = now, j.Save()
	}
	work.Tasks, work.Await = j.exchange.read, []sched.Request{j.batches[0]}
	return work
}
