package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/transformer"
)

// MaxShards is the most shards of a component.
const MaxShards = 256

// sharedStartTokens is the most target tokens for each weight at which a mixture starts as one
// model. That saves time where a component can learn its corpus by heart, and otherwise keeps
// the components from dividing it by domain: see docs/results.md.
const sharedStartTokens = 1

// unplannedSharedEpochs bounds the shared start of a run with no planned end, so
// that the components do not begin from a model that has learnt a small corpus by heart.
const unplannedSharedEpochs = 3

// Resolve chooses, from the data and the devices, the settings that the flags have not been given,
// and checks them all. It returns the model, and its reasons for the choices that
// a user may wonder at.
func (s *Settings) Resolve(flags *pflag.FlagSet, data *store.Data, devices []gpu.Info) (model *transformer.Model, reasons []string, err error) {
	if err := s.Check(flags); err != nil {
		return nil, nil, err
	}
	if data.Monolingual() {
		if err := s.chooseLanguageModel(flags); err != nil {
			return nil, nil, err
		}
	}
	if model, err = s.model(data); err != nil {
		return nil, nil, err
	}
	if longest := max(data.LongestSource, data.LongestTarget); longest >= transformer.MaxTokens {
		return nil, nil, fmt.Errorf("the data has a sentence of %d tokens, and a model takes %d: prepare it with a lower --max-length", longest, transformer.MaxTokens-1)
	}

	if reason := s.chooseMixture(flags, data.TargetTokens, model.Count()); reason != "" {
		reasons = append(reasons, reason)
	}
	if s.TopicSteps > 0 && s.Strategy != Dynamic {
		return nil, nil, fmt.Errorf("topic-steps is for a mixture with the %s strategy: leave it out, or give --strategy %[1]s", Dynamic)
	}
	meanLength, err := s.meanLength(data)
	if err != nil {
		return nil, nil, err
	}
	if s.Origin() != "" {
		reasons = append(reasons, s.chooseFinetuning(flags, data, int64(meanLength)))
	}
	if err := s.chooseBatch(flags, data.Manifest, meanLength, len(devices)); err != nil {
		return nil, nil, err
	}
	smallest := slices.MinFunc(devices, func(a, b gpu.Info) int { return cmp.Compare(a.Memory, b.Memory) })
	if s.Precision == "" {
		s.Precision = FastestPrecision(smallest)
	}
	if !flags.Changed("micro-batch-tokens") {
		s.MicroBatchTokens = model.MicroBatchTokens(smallest, Kind(s.Precision, smallest))
	}
	if s.Origin() == "" {
		s.chooseSchedule(flags, store.Places(s.Stretches(data)), data.TargetTokens <= sharedStartTokens*int64(model.Count()))
	}
	return model, reasons, nil
}

// model also turns the data the way that the run reads it.
func (s *Settings) model(data *store.Data) (*transformer.Model, error) {
	if err := s.FileWeights.check(data, s.Replays()); err != nil {
		return nil, err
	}
	data.Orient(s.Reverse)
	s.Shape.SourceVocab, s.Shape.TargetVocab = data.Vocabularies.Source.Size(), data.Vocabularies.Target.Size()
	s.Shape.SharedEmbedding = data.Vocabularies.Shared() && !s.TwoTables
	return transformer.New(s.Shape)
}

func (s *Settings) chooseMixture(flags *pflag.FlagSet, tokens int64, parameters int) (reason string) {
	most, needs := presets[s.Preset].components, presets[s.Preset].tokensPerWeight
	switch {
	case flags.Changed("components"):
	case s.Strategy == Single, s.Strategy == "" && s.Init != "":
		s.Components = 1
	case s.Strategy != "":
		s.Components = most
	default:
		has := float64(tokens) / float64(parameters)
		s.Components = int(min(max(has/needs, 1), float64(most)))
		reason = fmt.Sprintf("chose K=%d: the corpus has %.3g target tokens for each weight of a component, and each component needs %g (-k overrules this)",
			s.Components, has, needs)
	}
	if s.Strategy == "" {
		if s.Strategy = Dynamic; s.Components == 1 {
			s.Strategy = Single
		}
	}
	return reason
}

// meanLength is that of a target, with EOS.
func (s *Settings) meanLength(data *store.Data) (float64, error) {
	if !s.Replays() {
		return float64(data.TargetTokens)/float64(data.Pairs) + 1, nil
	}
	// The replay folder has most of the pairs, but an epoch reads few of them.
	tokens, err := s.EpochTokens(data)
	return max(1, tokens/float64(store.Places(s.Stretches(data)))), err
}

func (s *Settings) chooseBatch(flags *pflag.FlagSet, data store.Manifest, meanLength float64, workers int) error {
	if s.BatchTokens > 0 {
		batch := max(1, int(math.Round(float64(s.BatchTokens)/meanLength)))
		if flags.Changed("batch") && s.Batch != batch {
			return fmt.Errorf("batch is %d, but batch-tokens %d means %d pairs of this corpus: give only one of them", s.Batch, s.BatchTokens, batch)
		}
		s.Batch = batch
	}
	if s.Finetunes() && data.Pairs < int64(s.Batch) {
		return fmt.Errorf("the corpus has %d training pairs, but a batch has %d: give a lower --batch or --batch-tokens, or add data", data.Pairs, s.Batch)
	}
	if need := int64(s.Components) * int64(s.Batch); data.Pairs < need && !s.Finetunes() {
		advice := fmt.Sprintf("give --batch %d or less", data.Pairs/int64(s.Components))
		if data.Pairs < int64(s.Components) {
			advice = "give a lower -k"
		}
		return fmt.Errorf("the corpus has %d training pairs, but a step takes K×B = %d×%d = %d: %s, or add data", data.Pairs, s.Components, s.Batch, need, advice)
	}
	if !flags.Changed("replicas") {
		s.Replicas = min(max(1, workers/s.Components), s.Batch)
	}
	if s.Replicas > s.Batch {
		return fmt.Errorf("replicas is %d, but a batch of %d pairs cannot be cut into so many parts", s.Replicas, s.Batch)
	}
	return nil
}

func (s *Settings) chooseSchedule(flags *pflag.FlagSet, pairs int64, smallCorpus bool) {
	if s.Components > 1 && smallCorpus && !flags.Changed("shared-steps") {
		s.SharedSteps = presets[s.Preset].maxSharedSteps
		if s.Steps == 0 && s.Epochs == 0 {
			s.SharedSteps = min(s.SharedSteps, unplannedSharedEpochs*pairs/int64(s.Batch))
		}
		if s.Steps > 0 {
			s.SharedSteps = min(s.SharedSteps, s.Steps/2)
		}
		if s.Epochs > 0 { // a shared step reads B pairs, and each of as many later ones K×B
			s.SharedSteps = min(s.SharedSteps, int64(s.Epochs*float64(pairs)/float64(s.Batch*(1+s.Components))))
		}
	}
	if !flags.Changed("validate-every") {
		s.ValidateEvery = min(max(pairs/int64(s.Components*s.Batch), 100), 2000)
	}
}

// Check refuses values that no data could make right, before any is read.
func (s *Settings) Check(flags *pflag.FlagSet) error {
	for _, word := range []*string{&s.Preset, &s.Strategy, &s.Solver, &s.Objective, &s.Precision, &s.Wire, &s.Shape.Norm, &s.Shape.Activation} {
		*word = strings.ToLower(*word)
	}
	switch {
	case flags.Changed("strategy") && s.Strategy != Single && s.Strategy != Uniform && s.Strategy != Topic && s.Strategy != Dynamic:
		return fmt.Errorf("strategy is %q but must be %s, %s, %s or %s", s.Strategy, Single, Uniform, Topic, Dynamic)
	case s.Solver != Exact && s.Solver != HillClimb && s.Solver != Unbalanced:
		return fmt.Errorf("solver is %q but must be %s, %s or %s", s.Solver, Exact, HillClimb, Unbalanced)
	case s.Wire != FP32 && s.Wire != BF16:
		return fmt.Errorf("wire is %q but must be %s or %s", s.Wire, FP32, BF16)
	case (s.Replay != 0 || s.Replays() || s.StartShare != 0) && !s.Finetunes():
		return errors.New("replay keeps a trained model from forgetting: use chorus finetune, or give the old data as more DATA")
	case s.Strategy == Single && s.Components > 1:
		return fmt.Errorf("strategy %s trains one model, but -k is %d: choose %s, %s or %s", Single, s.Components, Uniform, Topic, Dynamic)
	}

	for _, limit := range []struct {
		name               string
		value, least, most float64
	}{
		{"components", float64(s.Components), 1, 256},
		{"steps", float64(s.Steps), 0, 1e10},
		{"epochs", s.Epochs, 0, 1e6},
		{"shared-steps", float64(s.SharedSteps), 0, 1e10},
		{"topic-steps", float64(s.TopicSteps), 0, 1e10},
		{"batch", float64(s.Batch), 1, 1e6},
		{"batch-tokens", float64(s.BatchTokens), 1, 1e7},
		{"micro-batch-tokens", float64(s.MicroBatchTokens), 1, 1e6},
		{"samples", float64(s.Samples), 2, 64},
		{"cross-entropy-share", s.CrossEntropyShare, 0, 1},
		{replayFlag, s.Replay, 0, mostReplay},
		{startShareFlag, s.StartShare, 0, 1},
		{replayDevFlag, float64(s.ReplayDevPairs), 0, 1e6},
		{"replicas", float64(s.Replicas), 1, 4096},
		{"shards", float64(s.Shards), 0, MaxShards},
		{"learning-rate", s.LearningRate, 1e-30, 1e30},
		{"warmup", float64(s.Warmup), 0, 1e10},
		{"clip", s.Clip, 0, 1e30},
		{"dropout", s.Dropout, 0, 0.9},
		{"label-smoothing", s.LabelSmoothing, 0, 0.9},
		{"validate-every", float64(s.ValidateEvery), 1, 1e10},
		{"average", float64(s.Average), 1, 100},
		{"patience", float64(s.Patience), 0, 1e6},
		{"checkpoint-epochs", s.CheckpointEpochs, 0, 1e6},
		{"checkpoint-interval", s.CheckpointInterval.Hours(), 0, 1e6},
		{"keep-checkpoints", float64(s.KeepCheckpoints), 2, 1e6},
	} {
		if within := limit.value >= limit.least && limit.value <= limit.most; flags.Changed(limit.name) && !within {
			return fmt.Errorf("%s is %s but must be from %g to %g", limit.name, flags.Lookup(limit.name).Value, limit.least, limit.most)
		}
	}

	if err := s.checkObjective(flags); err != nil {
		return err
	}
	shape := s.Shape
	shape.SourceVocab, shape.TargetVocab = vocab.MinSize, vocab.MinSize
	return shape.Validate()
}
