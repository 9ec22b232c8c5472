package resumable

import (
	"cmp"
	"context"
	"errors"
)

// batchBytes ends a batch of long items early.
const batchBytes = 1 << 20

// A Job drives an Output from start to end, as a caller would.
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
	out, err := Open(ctx, path, job.Settings, job.Inputs...)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	var batch []string
	var bytes int
	flush := func() error {
		text, err := job.Answer(out.Written(), batch)
		if err == nil {
			err = out.Add(batch, text)
		}
		batch, bytes = nil, 0
		return err
	}
	err = job.Items(func(item string) error {
		if done, err := out.Skip(item); done || err != nil {
			return err
		}
		if batch, bytes = append(batch, item), bytes+len(item); len(batch) < job.BatchItems && bytes < batchBytes {
			return nil
		}
		return flush()
	})
	// Ctrl-C also ends the program that fills a pipe, so these may not be all the items.
	if err = cmp.Or(err, ctx.Err()); err == nil && len(batch) > 0 {
		err = flush()
	}
	if err != nil {
		return Result{}, err
	}
	result := Result{out.Written(), out.Finished()}
	return result, out.Finish()
}
