package run

import (
	"context"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
	"chorus/internal/model"
)

//revive:disable:exported

type (
	Model       = model.Model
	Description = model.Description
	Candidate   = model.Candidate
	Baseline    = model.Baseline
	Quality     = model.Quality
	Source      = model.Source
	Vector      = model.Vector
	Part        = string
	Split       = TopicLabels
)

const Weights, Mean, Variance = model.Weights, "mean", "variance"

var (
	ErrDamaged   = disk.ErrDamaged
	Flat         = model.Flat
	FolderSHA256 = model.FolderSHA256
	OpenSplit    = OpenTopicLabels
)

func (t *Term) WriteSettings(yaml []byte) error { return t.WriteFile(SettingsFile, disk.Bytes(yaml)) }

func (t *Term) PublishReplay(fill func(string) error) error { return t.WriteFolder(ReplayDir, fill) }

func (t *Term) PublishSplit(ctx context.Context, data *store.Data, k int, label func(context.Context, *store.Pairs, func([]uint8) error) error) error {
	return t.WriteTopicLabels(ctx, data, k, label)
}

func (t *Term) SaveCheckpoint(d Description, p Progress, source Source, keep int) error {
	return t.WriteCheckpoint(d, p, []string{Mean, Variance}, source, keep)
}

func (t *Term) StartFrom(m *Model, strategy string, k int) error {
	return t.WriteFirstCheckpoint(m, strategy, k, []string{Mean, Variance})
}

func (t *Term) Restore(notify func(string)) (*Checkpoint, error) {
	return t.RestoreCheckpoint([]string{Mean, Variance}, notify)
}

func init() { model.EnclosingRun = Enclosing }
