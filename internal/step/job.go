package step

import (
	"errors"
	"path/filepath"
	"slices"
	"time"

	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/distill"
	"chorus/internal/nmt/transformer"
	"chorus/internal/nmt/translator"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

// A Job is a run in the hands of the node that holds its term: what the roles that
// need its files are built from, and built again from after a panic.
type Job struct {
	run.Submission
	Settings settings.Settings
	Model    *transformer.Model
	Data     *store.Data
	Term     *run.Term
	// Split is there if the settings split by topic.
	Split    *run.Split
	Host     *Host
	Observer Observer
	Now      func() time.Time
	// Teaching is there if the job translates its data, and Translated then hears how far it is.
	Teaching   *Teaching
	Translated func(sentences int64)

	faults faults
}

// Open reads the data and settings of the job's submission and term.
func (j *Job) Open() (err error) {
	if j.Data, err = store.OpenAll(j.Folders); err != nil {
		return err
	}
	if distill.Exists(j.Term.Dir()) {
		return j.openTeaching()
	}
	stored, err := settings.ReadStored(filepath.Join(j.Term.Dir(), run.SettingsFile))
	if err != nil {
		return err
	}
	if j.Settings, j.Model, err = stored.Settings(j.Data); err == nil && j.Settings.SplitsByTopic() {
		j.Split, err = run.OpenSplit(j.Term.Dir(), j.Data, j.Settings.Components)
	}
	return err
}

// Close releases the data and the term, where the job has them.
func (j *Job) Close() (err error) {
	if j.Data != nil {
		err = j.Data.Close()
	}
	if j.Split != nil {
		err = errors.Join(err, j.Split.Close())
	}
	if j.Teaching != nil {
		err = errors.Join(err, j.Teaching.close())
	}
	if j.Term != nil {
		err = errors.Join(err, j.Term.Close())
	}
	j.Data, j.Split, j.Teaching, j.Term = nil, nil, nil, nil
	return err
}

// Roles returns a constructor for each of the job's actors, by name.
func (j *Job) Roles() map[string]func() Role {
	return map[string]func() Role{
		CoordinatorName: func() Role { return ofTerm{j.ID, 0, newCoordinator(j)} },
		feederName:      func() Role { return ofTerm{j.ID, 0, feeder{j.Data, j.Order(), j.tagger()}} },
		assignerName:    func() Role { return ofTerm{j.ID, 0, assigner{j.Settings}} },
	}
}

// tagger gives a source the tag that translating will, if the vocabulary is that of a model with several targets.
func (j *Job) tagger() func(source []int32) []int32 {
	return translator.NewSegmenter(j.Data.Vocabularies, j.Data.LongestSource).TagStored
}

// longestSource leaves room for a tag.
func (j *Job) longestSource() int {
	if j.Data.LongestSource == 0 {
		return 0
	}
	return len(j.tagger()(slices.Repeat([]int32{vocab.Unknown}, j.Data.LongestSource)))
}

// Order is the order in which the job reads its corpus.
func (j *Job) Order() Order {
	s := j.Settings
	order := Order{
		Stretches: s.Stretches(j.Data), Seed: s.Seed, Batch: s.Batch, Components: s.Components,
		SharedSteps: s.SharedSteps, Uniform: s.Strategy == settings.Uniform, Everyone: s.Finetunes(),
	}
	if j.Split != nil {
		order.Topics, order.TopicStart = j.Split, s.TopicSteps > 0
	}
	return order
}

// LastStep is where the run ends, or 0 if only early stopping ends it.
func (j *Job) LastStep() int64 {
	steps, forEpochs := j.Settings.Steps, j.Order().StepsFor(j.Settings.Epochs)
	if steps == 0 || forEpochs == 0 {
		return max(steps, forEpochs)
	}
	return min(steps, forEpochs)
}
