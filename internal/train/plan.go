package train

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/standin"
	"chorus/internal/nmt/transformer"
	"chorus/internal/nmt/translator"
	"chorus/internal/roles"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/train/routing"
	"chorus/ps"
)

// A Plan is what stays the same throughout a training run.
type Plan struct {
	// Dir is the run's folder, and the Submission its newest.
	Dir string
	run.Submission
	Settings settings.Settings
	Model    *transformer.Model
	Data     *store.Data
	// Topics is there if the settings split by topic.
	Topics *run.TopicLabels
}

// Open reads the plan of the run in dir.
func Open(dir string, submission run.Submission) (_ *Plan, err error) {
	p := &Plan{Dir: dir, Submission: submission}
	if len(p.Folders) == 0 {
		return nil, fmt.Errorf("the submission of %s names no data", dir)
	}
	if p.Data, err = store.OpenAll(p.Folders); err != nil {
		return nil, err
	}
	stored, err := settings.ReadStored(filepath.Join(dir, run.SettingsFile))
	if err == nil {
		p.Settings, p.Model, err = stored.Settings(p.Data)
	}
	if err == nil && p.Settings.SplitsByTopic() {
		p.Topics, err = run.OpenTopicLabels(dir, p.Data, p.Settings.Components)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close releases the data and the topics, where the plan has them.
func (p *Plan) Close() (err error) {
	if p.Data != nil {
		err = p.Data.Close()
	}
	if p.Topics != nil {
		err = errors.Join(err, p.Topics.Close())
	}
	p.Data, p.Topics = nil, nil
	return err
}

// Helpers are the roles that work beside the coordinator, on a node with these devices, by name.
func (p *Plan) Helpers(devices []gpu.Device) map[string]roles.Role {
	order, strategy := p.Order(), p.Strategy()
	indexes := func(step int64, cursors []int64) ([]int64, error) {
		if step < order.SharedSteps {
			return order.Indexes(step), nil
		}
		return strategy.Pairs(step, cursors)
	}
	return map[string]roles.Role{
		roles.FeederName:   roles.Feeder{Data: p.Data, Indexes: indexes, Tag: p.tagger(), Hide: p.hide()},
		roles.AssignerName: &roles.Assigner{Solver: p.Settings.Solver, Components: p.Settings.Components, Devices: devices},
	}
}

// hide is nil unless the run learns stand-ins.
func (p *Plan) hide() func(step int64, indexes []int64, pairs []store.Pair) error {
	if p.Settings.StandIns == 0 {
		return nil
	}
	open := sync.OnceValues(func() (*standin.Hider, error) { return standin.NewHider(p.Data) })
	return func(step int64, indexes []int64, pairs []store.Pair) error {
		hider, err := open()
		if err == nil {
			search.EachAtOnce(len(pairs), func(i int) {
				pairs[i] = hider.Hide(pairs[i], p.Settings.StandIns, run.RandomKey(p.Settings.Seed, run.KeyStandIns, step, indexes[i]))
			})
		}
		return err
	}
}

// tagger gives a source the tag that translating will, if the vocabulary is that of a model with several targets.
func (p *Plan) tagger() func(source []int32) []int32 {
	return translator.NewSegmenter(p.Data.Vocabularies, p.Data.LongestSource).TagStored
}

// longestTagged is the longest source, with room for a tag.
func (p *Plan) longestTagged() int {
	if p.Data.LongestSource == 0 {
		return 0
	}
	return len(p.tagger()(slices.Repeat([]int32{vocab.Unknown}, p.Data.LongestSource)))
}

// Optimizer is that of the shards.
func (p *Plan) Optimizer() ps.Optimizer { return p.Settings.ShardOptimizer() }

// Order is the order in which the run reads its corpus.
func (p *Plan) Order() routing.Order { return routing.NewOrder(p.Settings, p.Data) }

// Strategy divides the corpus after the shared start.
func (p *Plan) Strategy() routing.Strategy {
	if p.Topics == nil { // or else the interface would not be nil
		return routing.New(p.Settings, p.Data, nil)
	}
	return routing.New(p.Settings, p.Data, p.Topics)
}

// LastStep is where the settings end the run, or 0 if only early stopping does.
func (p *Plan) LastStep() int64 {
	steps, forEpochs := p.Settings.Steps, p.Strategy().StepsFor(p.Settings.Epochs)
	if steps == 0 || forEpochs == 0 {
		return cmp.Or(steps, forEpochs, p.Settings.PlannedSteps)
	}
	return min(steps, forEpochs)
}
