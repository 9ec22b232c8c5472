package step

import (
	"context"

	"chorus/internal/corpus/store"
	"chorus/messages"
)

// The feeder reads pairs. It has no state.
type feeder struct {
	data  *store.Data
	order Order
	tag   func(source []int32) []int32
}

func (f feeder) Handle(_ context.Context, in *messages.Envelope) []*messages.Envelope {
	pairs, indexes := f.data.Train, []int64(nil)
	if in.GetFeed().GetDevelopment() {
		pairs = f.data.Dev
		for i := range pairs.Len() {
			indexes = append(indexes, i)
		}
	} else if cursors := in.GetFeed().GetCursors(); cursors != nil {
		indexes = f.order.TopicIndexes(cursors)
		if err := f.order.Topics.Err(); err != nil {
			return refuse(in, err)
		}
	} else {
		indexes = f.order.Indexes(in.Step)
	}

	batch := &messages.Batch{Pairs: make([]*messages.Pair, len(indexes))}
	for i, index := range indexes {
		pair, err := pairs.At(index)
		if err != nil {
			return refuse(in, err)
		}
		batch.Pairs[i] = &messages.Pair{Source: f.tag(pair.Source), Target: pair.Target, Index: index}
	}
	return answer(in, &messages.Envelope{Body: &messages.Envelope_Batch{Batch: batch}})
}

func (feeder) Close() {}
