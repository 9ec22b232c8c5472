// Package replay makes the old text that a fine-tuning learns from beside the new, so that the
// model does not forget it. That is a sample of the data of the model's run (sample.go) or, where
// that is not at hand, the model's own translations of random sources (invent.go).
//
// The result is ordinary prepared data, so the run needs neither the model nor its data again.
package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"chorus/internal/corpus/store"
)

// ErrNothing says that a fine-tuning must do without a replay folder.
var ErrNothing = errors.New("there is no old text to replay")

// mostRepeats bounds how often an epoch reads a pair, or a small old corpus would be learnt by heart.
const mostRepeats = 4

// A Plan says what a fine-tuning wants to replay.
type Plan struct {
	// Data is the new data, turned the way that the run reads it. Reverse says that it is stored the other way.
	Data    *store.Data
	Reverse bool
	// Excludes, if set, knows the pairs that must stay out of training.
	Excludes func(store.Pair) bool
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

// A writer fills a replay folder. It drops what overlaps or contradicts the new data, whose translations must win.
type writer struct {
	Plan
	out      *store.Writer
	overlap  overlap
	replaced glossary
	waiting  []store.Pair
	pairs    int64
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
	if w.overlap, err = newOverlap(ctx, p.Data); err != nil {
		return Result{}, err
	}
	if err := fill(w); err != nil {
		return Result{}, err
	}
	if err := w.flush(); err != nil {
		return Result{}, err
	}
	if w.pairs == 0 {
		return Result{}, fmt.Errorf("%w beyond what DATA holds", ErrNothing)
	}
	manifest, err := w.out.Finish([]store.File{{Name: "replay of " + origin, Pairs: w.pairs}}, nil)
	return Result{w.pairs, manifest.DevPairs, min(p.Tokens/w.tokens, mostRepeats)}, err
}

func (w *writer) drops(pair store.Pair) bool {
	return w.overlap.sharesASide(pair) || w.Excludes != nil && w.Excludes(pair)
}

func (w *writer) addTraining(pair store.Pair) error {
	if w.tokens += float64(len(pair.Target) + 1); w.drops(pair) {
		return nil
	}
	if w.waiting = append(w.waiting, pair); len(w.waiting) < termPairs {
		return nil
	}
	return w.flush()
}

// flush writes the pairs that wait. The first of them show which terms have been replaced.
func (w *writer) flush() error {
	if w.replaced == nil {
		fresh, err := evenlySpaced(w.Data.Train, termPairs)
		if err != nil {
			return err
		}
		w.replaced = findReplaced(w.waiting, fresh, w.Data.Vocabularies.Target.Size())
	}
	for _, pair := range slices.DeleteFunc(w.waiting, w.replaced.outdates) {
		if err := w.out.Train.Add(w.stored(pair)); err != nil {
			return err
		}
		w.pairs++
	}
	w.waiting = nil
	return nil
}

func evenlySpaced(list *store.Pairs, most int64) (pairs []store.Pair, err error) {
	pairs = make([]store.Pair, min(list.Len(), most))
	for i := range pairs {
		if pairs[i], err = list.At(int64(i) * list.Len() / int64(len(pairs))); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

func (w *writer) addDevelopment(pair store.Pair) error {
	if w.drops(pair) {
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
