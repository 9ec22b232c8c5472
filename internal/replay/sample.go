package replay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"chorus/internal/corpus/store"
	"chorus/internal/model"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/train/routing"
)

const (
	// A sample lasts so many epochs before a pair comes again. Past sampleTokens, leastEpochs do.
	sampleEpochs, leastEpochs = 32, 4
	sampleTokens              = 50e6
	// mostDevPairs keeps the old development set from slowing validation.
	mostDevPairs = 1000
)

// An Old is the data that a model was trained on, turned the way that its run read it.
type Old struct {
	*store.Data
	// Run is that run's folder.
	Run    string
	ranges []store.WeightedRange
}

// OpenOld finds the data of the run that holds a model. The error says why it is not at hand.
func OpenOld(model *model.Model) (_ *Old, err error) {
	old := &Old{Run: run.Enclosing(model.Dir)}
	if old.Run == "" {
		return nil, fmt.Errorf("%s is a model without its run", model.Dir)
	}
	stored, err := settings.ReadStored(filepath.Join(old.Run, run.SettingsFile))
	if err != nil {
		return nil, err
	}
	if old.Data, err = run.FindData(old.Run, stored.Fingerprint()); err != nil {
		return nil, err
	}
	s, _, err := stored.Settings(old.Data)
	own, its := model.Vocabularies, old.Vocabularies
	if err == nil && (!bytes.Equal(own.Source.Bytes(), its.Source.Bytes()) || !bytes.Equal(own.Target.Bytes(), its.Target.Bytes())) {
		err = fmt.Errorf("%s is not the model that %s trained", model.Dir, old.Run)
	}
	if err != nil {
		return nil, errors.Join(err, old.Close())
	}
	old.ranges = s.WeightedRanges(old.Data)
	return old, nil
}

// Sample fills the empty folder dir with random old pairs, at the weights that their run gave
// them, and with the old development set.
func (p Plan) Sample(ctx context.Context, dir string, old *Old) (Result, error) {
	// Who may read the old data is not known, so its copy is for the owner alone.
	if err := os.Chmod(dir, 0o700); err != nil {
		return Result{}, err
	}
	return p.write(ctx, dir, old.Run, func(w *writer) error {
		wanted := max(leastEpochs*p.Tokens, min(sampleEpochs*p.Tokens, sampleTokens))
		order := routing.Order{Ranges: old.ranges, Seed: p.Seed, Batch: 1, Components: 1}
		for i, draws := int64(0), old.drawsForAll(); i < draws && w.tokens < wanted; i++ {
			pair, err := old.Train.At(order.Indexes(i)[0])
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			if err := w.addTraining(pair); err != nil {
				return err
			}
		}
		dev, err := evenlySpaced(old.Dev, mostDevPairs)
		for _, pair := range dev {
			if err := w.addDevelopment(pair); err != nil {
				return err
			}
		}
		return err
	})
}

// drawsForAll is the length of as many epochs as read every pair, or of sampleEpochs.
func (o *Old) drawsForAll() int64 {
	epochs := int64(1)
	for _, s := range o.ranges {
		if s.Pairs > 0 {
			epochs = max(epochs, (s.Pairs+s.Places()-1)/s.Places())
		}
	}
	return min(epochs, sampleEpochs) * store.Places(o.ranges)
}
