package roles

import (
	"context"

	"chorus/internal/corpus/store"
	"chorus/messages"
)

// A Feeder reads pairs. It has no state.
type Feeder struct {
	Data *store.Data
	// Indexes returns the places of a step's pairs in the corpus.
	Indexes func(step int64, cursors []int64) ([]int64, error)
	// Tag returns a source as the model is to read it.
	Tag func(source []int32) []int32
}

// Handle answers Feed.
func (f Feeder) Handle(_ context.Context, in *messages.Envelope) []*messages.Envelope {
	pairs, indexes, err := f.Data.Train, []int64(nil), error(nil)
	if in.GetFeed().GetDevelopment() {
		pairs = f.Data.Dev
		for i := range pairs.Len() {
			indexes = append(indexes, i)
		}
	} else if indexes, err = f.Indexes(in.Step, in.GetFeed().GetCursors()); err != nil {
		return refuse(in, err)
	}

	batch := make([]*messages.Pair, len(indexes))
	for i, index := range indexes {
		pair, err := pairs.At(index)
		if err != nil {
			return refuse(in, err)
		}
		batch[i] = &messages.Pair{Source: f.Tag(pair.Source), Target: pair.Target, Index: index}
	}
	return Answer(in, &messages.Envelope{Batch: batch})
}

// Close has nothing to free.
func (Feeder) Close() {}
