package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"chorus/internal/corpus/store"
	"chorus/internal/nmt/transformer"
)

const pretrainedFlag, initFlag, twoTablesFlag = "pretrained-sha256", "init-sha256", "two-tables"

const replayFlag, replayWeightFlag, replayDevFlag, startShareFlag = "replay", "replay-weight", "replay-dev-pairs", "start-share"

// DefaultReplay is what it takes to hold the old scores: see docs/training.md.
const DefaultReplay = "2"

const (
	// leastReplayTokens is about 1,000 for each step of an epoch. With far fewer, the noise of the steps undoes the model.
	leastReplayTokens = 64_000
	mostReplay        = 100
)

// FitReplay raises the default where an epoch of new tokens is small, though not past one pass over the old ones.
func (s *Settings) FitReplay(newTokens, oldTokens float64) {
	s.Replay = max(s.Replay, min(math.Floor(min(leastReplayTokens, oldTokens)/newTokens), mostReplay))
}

// StartShareWithoutData is for a model whose own translations are replayed, since they cannot hold all its old score.
const StartShareWithoutData = 0.1

const (
	// An epoch has at least so many steps, unless the batch would be too small.
	finetuneEpochSteps  = 64
	finetuneLeastBatch  = 8
	finetuneBatchTokens = 25_000
	validationsPerEpoch = 4
	// A batch of more tokens bears a higher rate than finetuneRate.
	steadyBatchTokens = 1500
)

// finetuneRate is 2e-3 for tiny, 1.2e-4 for base and 3e-5 for paper. A wider model
// has more to forget.
func finetuneRate(width int) float64 { return min(32/float64(width*width), 2e-3) }

// A Pretrained is what the settings must know of the model that a run begins from.
type Pretrained struct {
	Shape            transformer.Shape
	Components       int
	Strategy, SHA256 string
}

// Apply gives the flags of a fine-tuning the model's shape and mixture, and refuses any that say otherwise.
func (p Pretrained) Apply(flags *pflag.FlagSet) error {
	fixed := Values{"components": strconv.Itoa(p.Components), pretrainedFlag: p.SHA256}
	if p.Components > 1 {
		fixed["strategy"] = p.Strategy
	}
	err := errors.Join(p.fix(flags, fixed, "fine-tuning"), Values{replayFlag: DefaultReplay}.Apply(flags))
	for _, name := range []string{"shared-steps", "topic-steps", replayWeightFlag, replayDevFlag, startShareFlag} { // a --config file may be of another run
		err = errors.Join(err, flags.Set(name, "0"))
	}
	return err
}

// ApplyAsInit gives the flags the model's shape, and leaves the mixture to them.
func (p Pretrained) ApplyAsInit(flags *pflag.FlagSet) error {
	return p.fix(flags, Values{initFlag: p.SHA256}, "--init")
}

func (p Pretrained) fix(flags *pflag.FlagSet, fixed Values, who string) error {
	s := p.Shape
	maps.Copy(fixed, Values{
		"encoder-layers": strconv.Itoa(s.EncoderLayers), "decoder-layers": strconv.Itoa(s.DecoderLayers), "width": strconv.Itoa(s.Width),
		"heads": strconv.Itoa(s.Heads), "inner": strconv.Itoa(s.Inner), "norm": s.Norm, "activation": s.Activation,
		"right-to-left": strconv.FormatBool(s.RightToLeft),
	})
	if !s.SharedEmbedding && s.SourceVocab == s.TargetVocab {
		fixed[twoTablesFlag] = "true"
	}
	var conflicts []string
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		given := ""
		if flags.Changed(name) {
			given = flags.Lookup(name).Value.String()
		} else if flags.Changed("preset") {
			given = presets[strings.ToLower(flags.Lookup("preset").Value.String())].values[name]
		}
		if given != "" && !strings.EqualFold(given, fixed[name]) {
			conflicts = append(conflicts, fmt.Sprintf("%s %s, not %s", name, fixed[name], given))
		}
	}
	if len(conflicts) > 0 {
		return fmt.Errorf("%s keeps the model as it is, with %s: leave those settings out", who, strings.Join(conflicts, "; "))
	}
	return fixed.Apply(flags)
}

// chooseFinetuning fits the batch and the schedule to the data, in a preset's place. It
// says what was given instead, which may be left over in a file from pretraining.
func (s *Settings) chooseFinetuning(flags *pflag.FlagSet, data *store.Data, meanLength int64) (reason string) {
	pairs := store.Places(s.Stretches(data))
	if s.BatchTokens > 0 && !flags.Changed("batch") {
		s.Batch = max(1, s.BatchTokens/int(meanLength)) // near enough for the schedule
	} else if !flags.Changed("batch") {
		s.Batch = int(min(max(pairs/finetuneEpochSteps, finetuneLeastBatch), finetuneBatchTokens/meanLength, data.Pairs))
	}
	epoch := pairs / int64(s.Batch)
	if !s.Finetunes() { // the components divide the pairs
		epoch /= int64(s.Components)
	}
	fitted := finetuneRate(s.Shape.Width)
	if s.Replays() { // the new pairs have less of the gradient, and a large batch has less noise
		fitted *= max(1, min(s.Replay, float64(int64(s.Batch)*meanLength)/steadyBatchTokens, 2))
	}
	if s.Objective == BLEU {
		fitted *= reinforceRateShare
	}
	if !flags.Changed("learning-rate") {
		s.LearningRate = fitted
	}
	if !flags.Changed("warmup") {
		s.Warmup = min(max(epoch, 4), 200)
	}
	if !flags.Changed("validate-every") {
		s.ValidateEvery = min(max(epoch/validationsPerEpoch, 1), 1000)
	}
	reason = fmt.Sprintf("fine-tuning at a peak rate of %.2g, with %d steps of warm-up and a validation every %d", s.LearningRate, s.Warmup, s.ValidateEvery)
	if s.LearningRate > fitted {
		reason += fmt.Sprintf("; without --learning-rate that rate would be %.2g", fitted)
	}
	return reason
}
