package corpus

import (
	"context"
	"fmt"

	"chorus/internal/corpus/read"
)

// An Exclusion keeps a test set out of pairs that were prepared earlier, as Prepare keeps it out of its input.
type Exclusion struct{ fence fence }

// Add excludes a pair and its copies.
func (e Exclusion) Add(pair read.Pair) { e.fence.add(pair) }

// Stops reports whether a pair must stay out of training.
func (e Exclusion) Stops(pair read.Pair) bool { return e.fence.stops(pair) }

// ReadExclusion reads the files of Exclude once more. respell returns a pair as it would come back from prepared data,
// since an imported vocabulary loses characters.
func (o Options) ReadExclusion(ctx context.Context, respell func(read.Pair) read.Pair) (Exclusion, error) {
	o, err := o.complete()
	e := Exclusion{newFence(o.Overlap, true)}
	if err != nil || len(o.Exclude) == 0 {
		return e, err
	}
	corpora, err := o.find(ctx, read.Input{Files: o.Exclude, Whole: true})
	if err != nil {
		return e, err
	}
	for _, corpus := range corpora {
		if _, again := corpus.Stamp(); !again {
			return e, fmt.Errorf("--exclude %s can be read only once, but must hold for the old text too: save it to a file", corpus.Name())
		}
		_, err := eachRow(ctx, corpus, true, func(r row) error {
			if r.reason == "" {
				e.Add(r.Pair)
				e.Add(respell(r.Pair))
			} else if r.reason != read.Heading {
				e.fence.addUnpaired(r.Source)
			}
			return nil
		})
		if err != nil {
			return e, err
		}
	}
	return e, nil
}
