package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

// member is one of several folders that are read as one corpus.
type member struct {
	dir, devHash string
	train, dev   *Pairs // dev is closed if an earlier member has the same
}

// CheckDev refuses folders that train on much of each other's development sets, since validation would then reward
// learning by heart. Any two corpora share a few short pairs, which do no such harm. Folders with one development set
// were compared with it when they were prepared, so they are not read.
func (d *Data) CheckDev(ctx context.Context) error {
	const fewPairs = 10
	for i, m := range d.members {
		sameDev := func(other member) bool { return other.devHash == m.devHash }
		if slices.ContainsFunc(d.members[:i], sameDev) {
			continue
		}
		unseen := map[string]bool{}
		if err := m.dev.eachKey(ctx, func(key []byte) { unseen[string(key)] = true }); err != nil {
			return err
		}
		all := len(unseen)
		for _, other := range slices.DeleteFunc(slices.Clone(d.members), sameDev) {
			if err := other.train.eachKey(ctx, func(key []byte) { delete(unseen, string(key)) }); err != nil {
				return err
			}
			if seen := all - len(unseen); seen > fewPairs && 10*seen > all {
				return fmt.Errorf("%d of the %d development pairs of %s are training pairs of other folders, such as %s, "+
					"so the development scores would be too good: prepare all the folders with one --dev", seen, all, m.dir, other.dir)
			}
		}
	}
	return nil
}

// eachKey visits bytes that are equal for equal pairs, and are used again.
func (p *Pairs) eachKey(ctx context.Context, visit func(key []byte)) error {
	var key []byte
	return p.each(ctx, func(pair Pair) {
		key = binary.AppendUvarint(key[:0], uint64(len(pair.Source)))
		for _, ids := range [2][]int32{pair.Source, pair.Target} {
			for _, id := range ids {
				key = binary.AppendUvarint(key, uint64(id))
			}
		}
		visit(key)
	})
}
