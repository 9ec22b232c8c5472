// Package replay makes the old text that a fine-tuning learns from beside the new, so that the
// model does not forget it. That is a sample of the data of the model's run (sample.go) or, where
// that is not at hand, the model's own translations of random sources (invent.go).
//
// The result is ordinary prepared data, so the run needs neither the model nor its data again.
package replay

import (
	"context"
	"errors"

	"chorus/internal/corpus/store"
)

// ErrNothing says that the new data leaves nothing to replay, since it holds the old text itself.
var ErrNothing = errors.New("there is nothing to replay")

// mostRepeats bounds how often an epoch reads a pair, or a small old corpus would be learnt by heart.
const mostRepeats = 4

// A Plan says what a fine-tuning wants to replay.
type Plan struct {
	// Data is the new data, turned the way that the run reads it. Reverse says that it is stored the other way.
	Data    *store.Data
	Reverse bool
	// Excluded pairs must stay out of training.
	Excluded []store.Pair
	// Tokens is how many old target tokens an epoch should read.
	Tokens float64
	Seed   uint64
}

// A Result describes a replay folder.
type Result struct {
	Pairs, DevPairs int64
	// Weight has an epoch read the Plan's tokens, less the share that was dropped.
	Weight float64
}

// A writer fills a replay folder. It drops what overlaps the new data, whose translations must win.
type writer struct {
	Plan
	out     *store.Writer
	overlap overlap
	pairs   int64
	// tokens counts those of the dropped pairs too, since the new data stands in for them.
	tokens float64
}

// write has fill add the pairs of a folder.
func (p Plan) write(ctx context.Context, dir, origin string, fill func(*writer) error) (_ Result, err error) {
	vocabularies := p.Data.Vocabularies
	if p.Reverse {
		vocabularies = vocabularies.Reversed()
	}
	w := &writer{Plan: p, out: store.NewWriter(dir, vocabularies)}
	defer w.out.Close()
	if w.overlap, err = newOverlap(ctx, p.Data, p.Excluded); err != nil {
		return Result{}, err
	}
	if err := fill(w); err != nil {
		return Result{}, err
	}
	if w.pairs == 0 {
		return Result{}, ErrNothing
	}
	manifest, err := w.out.Finish([]store.File{{Name: "replay of " + origin, Pairs: w.pairs}}, nil)
	return Result{w.pairs, manifest.DevPairs, min(p.Tokens/w.tokens, mostRepeats)}, err
}

func (w *writer) addTraining(pair store.Pair) error {
	w.tokens += float64(len(pair.Target) + 1)
	if w.overlap.sharesASide(pair) || w.overlap.covers(pair.Source) {
		return nil
	}
	w.pairs++
	return w.out.Train.Add(w.stored(pair))
}

func (w *writer) addDevelopment(pair store.Pair) error {
	if w.overlap.sharesASide(pair) {
		return nil
	}
	return w.out.Dev.Add(w.stored(pair))
}

func (w *writer) stored(pair store.Pair) store.Pair {
	if w.Reverse {
		pair.Source, pair.Target = pair.Target, pair.Source
	}
	return pair
}
