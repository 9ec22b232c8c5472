// Package settings decides what a run does. Every setting is a flag and a key of
// a YAML file, and comes from the first of these that gives it: the command line,
// the --config file, the run's own run.yaml, the preset, and the data.
package settings

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"

	"chorus/internal/nmt/transformer"
)

// The strategies, and the solvers of the dynamic one's assignment.
const (
	Single  = "single"
	Uniform = "uniform"
	Topic   = "topic"
	Dynamic = "dynamic"

	Exact     = "exact"
	HillClimb = "hill-climb"
	// Unbalanced gives each pair to its best component, which shows why Eq. 3 is needed.
	Unbalanced = "unbalanced"
)

// Settings are what run.yaml keeps. The flags describe them.
type Settings struct {
	Preset string
	// Shape gets its vocabularies from the data.
	Shape transformer.Shape

	// Pretrained is the weights_sha256 of the model that the run fine-tunes, if it does.
	Pretrained string
	// Init is the weights_sha256 of the model that every component began as, if there is one.
	Init string
	// TwoTables keeps the embeddings of such a model apart, though both sides have the same ids.
	TwoTables bool

	// Replay is how many target tokens of old text a fine-tuning wants for each of its data's.
	Replay float64
	// ReplayWeight is that of the run's replay folder, or 0 if it has none. That folder comes last, so
	// its ReplayDevPairs end the development set.
	ReplayWeight   float64
	ReplayDevPairs int
	// StartShare is the share of the pretrained weights in every model that is validated and kept.
	StartShare float64

	FileWeights FileWeights
	// Reverse trains from the data's target language to its source language.
	Reverse bool

	Objective         string
	Samples           int
	CrossEntropyShare float64

	Strategy, Solver string
	Components       int
	SharedSteps      int64
	// TopicSteps follow the shared ones in a dynamic run.
	TopicSteps int64

	Batch, BatchTokens, MicroBatchTokens int
	Replicas, Shards                     int
	Seed                                 uint64
	Precision, Wire                      string

	LearningRate, Clip      float64
	Warmup                  int64
	Dropout, LabelSmoothing float64

	Steps  int64
	Epochs float64

	ValidateEvery     int64
	Average, Patience int

	CheckpointEpochs   float64
	CheckpointInterval time.Duration
	KeepCheckpoints    int
}

// Finetunes reports whether every component of a trained model goes on to learn from every pair.
func (s *Settings) Finetunes() bool { return s.Pretrained != "" }

// Replays reports whether the run's data ends with its replay folder.
func (s *Settings) Replays() bool { return s.ReplayWeight > 0 }

// Origin is the weights_sha256 of the trained model that the run began from, or empty.
func (s *Settings) Origin() string { return cmp.Or(s.Pretrained, s.Init) }

// SplitsByTopic reports whether each component has a topic's pairs to itself, at least for a start.
func (s *Settings) SplitsByTopic() bool {
	return (s.Strategy == Topic || s.TopicSteps > 0) && s.Components > 1 && !s.Finetunes()
}

// changeable are the settings that a resumed run may change. The others would
// make it another run.
var changeable = []string{
	"steps", "epochs", "patience", "learning-rate", "shards",
	"checkpoint-epochs", "checkpoint-interval", "keep-checkpoints",
}

// alternatives are two ways to give one thing. Whoever gives one overrules what
// a later source says of the other.
var alternatives = map[string]string{"steps": "epochs", "epochs": "steps", "batch": "batch-tokens", "batch-tokens": "batch"}

// Flags returns flags that are bound to the settings.
func (s *Settings) Flags() *pflag.FlagSet {
	const byPreset = " (default from the preset)"
	f := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	f.SortFlags = false

	f.StringVar(&s.Preset, "preset", "tiny", "model size and its defaults: tiny, small, base or paper")
	f.StringVar(&s.Strategy, "strategy", "", "how components share the pairs: single, uniform, topic or dynamic (default dynamic when K is above 1)")
	f.IntVarP(&s.Components, "components", "k", 0, "K, the number of Transformers (default as many as the corpus can feed, up to the preset's)")
	f.Int64Var(&s.Steps, "steps", 0, "stop after this many steps in all (default no limit)")
	f.Float64Var(&s.Epochs, "epochs", 0, "stop after this many passes over the corpus in all (default no limit)")
	f.Uint64Var(&s.Seed, "seed", 1, "seed of all that is random")
	f.Int64Var(&s.SharedSteps, "shared-steps", 0, "steps that one model takes before it becomes K (default 0; with fewer target tokens than a component has weights, half the planned steps or else three epochs, up to the preset's cap)")
	f.Int64Var(&s.TopicSteps, "topic-steps", 0, "steps after those in which the dynamic strategy splits by topic, so that the components begin apart")
	f.StringVar(&s.Solver, "solver", Exact, "how the dynamic strategy assigns pairs: exact, hill-climb, or unbalanced for plain hard EM")

	f.BoolVar(&s.Reverse, "reverse", false, "translate from the data's target language to its source language")
	f.BoolVar(&s.Shape.RightToLeft, "right-to-left", false, "write translations from their last token to their first")
	f.StringVar(&s.Objective, "objective", CrossEntropy, "what finetune optimises: cross-entropy, or bleu by reinforcement learning")
	f.IntVar(&s.Samples, "samples", defaultSamples, "with --objective bleu: translations that are drawn for each pair")
	f.Float64Var(&s.CrossEntropyShare, "cross-entropy-share", defaultCrossEntropyShare, "with --objective bleu: the share of the loss that stays cross-entropy")
	f.Float64Var(&s.Replay, replayFlag, 0, "with finetune: replay so many target tokens of old text for each of DATA's; 0 makes a pure specialist")

	f.StringVar(&s.Pretrained, pretrainedFlag, "", "")
	f.StringVar(&s.Init, initFlag, "", "")
	f.BoolVar(&s.TwoTables, twoTablesFlag, false, "")
	f.Float64Var(&s.ReplayWeight, replayWeightFlag, 0, "")
	f.IntVar(&s.ReplayDevPairs, replayDevFlag, 0, "")
	f.Float64Var(&s.StartShare, startShareFlag, 0, "")
	f.Var(&s.FileWeights, FileWeightsFlag, "")
	for _, name := range []string{pretrainedFlag, initFlag, twoTablesFlag, replayWeightFlag, replayDevFlag, startShareFlag, FileWeightsFlag} {
		_ = f.MarkHidden(name) // it exists
	}

	f.IntVar(&s.Batch, "batch", 0, "B, the pairs for each component in a step"+byPreset)
	f.IntVar(&s.BatchTokens, "batch-tokens", 0, "choose B so that a component gets about this many target tokens in a step")
	f.IntVar(&s.MicroBatchTokens, "micro-batch-tokens", 0, "most tokens of one side that a device takes at once (default 1024 on a CPU, and by its memory on a GPU)")
	f.StringVar(&s.Precision, "precision", "", PrecisionUsage)
	f.IntVar(&s.Replicas, "replicas", 0, "parts of a component's batch that can be computed apart (default workers ÷ K, at least 1)")
	f.IntVar(&s.Shards, "shards", 0, "parameter-server shards for each component (default one on each node that it works on)")
	f.StringVar(&s.Wire, "wire", FP32, "precision of gradients and weights between workers and shards: fp32, or bf16 for half the traffic")

	f.IntVar(&s.Shape.EncoderLayers, "encoder-layers", 0, "layers of the encoder"+byPreset)
	f.IntVar(&s.Shape.DecoderLayers, "decoder-layers", 0, "layers of the decoder"+byPreset)
	f.IntVar(&s.Shape.Width, "width", 0, "width of embeddings and states"+byPreset)
	f.IntVar(&s.Shape.Heads, "heads", 0, "attention heads"+byPreset)
	f.IntVar(&s.Shape.Inner, "inner", 0, "width inside the feed-forward layers"+byPreset)
	f.StringVar(&s.Shape.Norm, "norm", "", "where the layer norms stand: pre or post"+byPreset)
	f.StringVar(&s.Shape.Activation, "activation", transformer.ReLU, "relu or swish")

	f.Float64Var(&s.LearningRate, "learning-rate", 0, "the peak learning rate"+byPreset)
	f.Int64Var(&s.Warmup, "warmup", 0, "steps up to the peak, after which the rate falls with the inverse square root"+byPreset)
	f.Float64Var(&s.Clip, "clip", 1, "longest gradient of a component; 0 turns clipping off")
	f.Float64Var(&s.Dropout, "dropout", 0.1, "dropout on embeddings and on the output of each sublayer")
	f.Float64Var(&s.LabelSmoothing, "label-smoothing", 0.1, "share of each target that is spread over the vocabulary")

	f.Int64Var(&s.ValidateEvery, "validate-every", 0, "steps between validations (default an epoch, but from 100 to 2000 steps)")
	f.IntVar(&s.Average, "average", 5, "how many validations' weights are averaged; 1 turns averaging off")
	f.IntVar(&s.Patience, "patience", 10, "stop after this many validations with no better BLEU or perplexity; 0 never does")
	f.Float64Var(&s.CheckpointEpochs, "checkpoint-epochs", 0.1, "save a checkpoint after this much of an epoch")
	f.DurationVar(&s.CheckpointInterval, "checkpoint-interval", 5*time.Minute, "or after this time, whichever is first")
	f.IntVar(&s.KeepCheckpoints, "keep-checkpoints", 3, "how many of the newest checkpoints are kept")
	return f
}
