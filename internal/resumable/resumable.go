// Package resumable writes a file that is costly to make from a stream of items, so that the work outlasts any
// interruption. It knows nothing of what the items or the output mean.
//
//	NAME.partial         the output so far, which becomes NAME by one rename
//	.NAME.chorus-journal the job's settings, and a mark for each batch; it stays, to tell that NAME is the job's own
//
// The journal is a line of JSON and then the marks, each four little-endian uint64. A mark holds a hash of all the output
// up to its place, so nothing rests on the order in which the two files reach the disk: the work goes on from the last
// mark that the output bears out.
package resumable

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"chorus/internal/private"
)

// batchBytes ends a batch of long items early.
const batchBytes = 1 << 20

// A Job says how the output is made.
type Job struct {
	// Settings name all that decides the output, beside the items. Other ones cannot resume the work.
	Settings map[string]string
	// Items gives every item to visit, from the first, and stops at its error.
	Items func(visit func(item string) error) error
	// Answer returns the output for a batch that follows so many items. Batches are cut alike whatever the interruptions.
	Answer     func(first int64, batch []string) ([]byte, error)
	BatchItems int
	// Inputs are the files and folders that the output is made from. It is no more open to other users than they are.
	Inputs []string
}

// A Result counts the items of a finished file.
type Result struct {
	Items int64
	// WasFinished says that there was nothing to do.
	WasFinished bool
}

// Write makes the file at path, or goes on with it. It reads the items that are done only to see that they are the same.
// After an error path is as it was, and every batch that was answered is kept for the next call.
func Write(ctx context.Context, path string, job Job) (_ Result, err error) {
	out, err := open(ctx, path, job.Settings, private.Of(path, job.Inputs...))
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, out.close()) }()
	w := writer{Job: job, out: out, hash: xxh3.New()}
	if err := job.Items(w.add); err != nil {
		return Result{}, err
	}
	// Ctrl-C also ends the program that fills a pipe, so these may not be all the items.
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if w.seen < out.last.Items {
		return Result{}, w.otherItems()
	}
	if err := w.flush(); err != nil {
		return Result{}, err
	}
	if out.finished {
		return Result{w.seen, true}, nil
	}
	return Result{Items: w.seen}, out.publish()
}

// A writer gathers the items that are not done into batches.
type writer struct {
	Job
	out   *output
	hash  *xxh3.Hasher // of the items seen
	seen  int64
	batch []string
	bytes int
}

func (w *writer) add(item string) error {
	var length [8]byte
	binary.LittleEndian.PutUint64(length[:], uint64(len(item)))
	_, _ = w.hash.Write(length[:]) // hashes never fail
	_, _ = w.hash.WriteString(item)
	w.seen++
	switch done := w.out.last; {
	case w.seen == done.Items && w.hash.Sum64() != done.ItemsHash, w.seen > done.Items && w.out.finished:
		return w.otherItems()
	case w.seen <= done.Items:
		return nil
	}
	if w.batch, w.bytes = append(w.batch, item), w.bytes+len(item); len(w.batch) < w.BatchItems && w.bytes < batchBytes {
		return nil
	}
	return w.flush()
}

func (w *writer) flush() error {
	if len(w.batch) == 0 {
		return nil
	}
	text, err := w.Answer(w.out.last.Items, w.batch)
	if err != nil {
		return err
	}
	w.batch, w.bytes = nil, 0
	if err := w.out.append(text, w.seen, w.hash.Sum64()); err != nil {
		return fmt.Errorf("%w: the same command resumes once that is put right", err)
	}
	return nil
}

func (w *writer) otherItems() error { return w.out.madeOtherwise("from other text") }
