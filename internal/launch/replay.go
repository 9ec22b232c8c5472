package launch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"chorus/internal/corpus"
	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
	"chorus/internal/replay"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

// leastTokensPerWeight guesses low at the size of the corpus that a model has learnt from.
const leastTokensPerWeight = 0.1

func (t *Training) replayFolder() store.Folder {
	return store.Folder{Dir: filepath.Join(t.Output, run.ReplayDir), Weight: t.Settings.ReplayWeight}
}

// writeReplay gives a new fine-tuning its replay folder, if there is anything to put in it.
func (t *Training) writeReplay(ctx context.Context, planned *Run) (err error) {
	plan := replay.Plan{Data: planned.Data, Reverse: t.Settings.Reverse, Seed: t.Settings.Seed}
	newTokens, err := t.Settings.EpochTokens(planned.Data)
	if err != nil {
		return err
	}
	planFor := func(oldTokens float64) {
		t.Settings.FitReplay(newTokens, oldTokens)
		plan.Tokens = newTokens * t.Settings.Replay
	}

	var result replay.Result
	var what string
	err = planned.Term.WriteFolder(run.ReplayDir, func(dir string) (err error) {
		old, missing := replay.OpenOld(t.Pretrained)
		if missing == nil {
			planFor(float64(old.TargetTokens + old.Pairs))
			if plan.Excludes, err = t.exclusion(ctx, planned.Data); err == nil {
				result, err = plan.Sample(ctx, dir, old)
			}
			what = "of the data of " + old.Run
			return errors.Join(err, old.Close())
		}
		t.Settings.StartShare = settings.StartShareWithoutData
		t.Notice(fmt.Sprintf("the old data is not at hand, so the result will be %.0f%% the model's own weights: %v", 100*t.Settings.StartShare, missing))
		planFor(leastTokensPerWeight * float64(planned.Model.Count()))
		result, err = t.inventReplay(ctx, plan, dir)
		what = "of random sources and the model's own translations"
		return err
	})
	if errors.Is(err, replay.ErrNothing) {
		t.Notice(err.Error())
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot make the text to replay, which --replay 0 does without: %w", err)
	}
	t.Settings.ReplayWeight, t.Settings.ReplayDevPairs = result.Weight, int(result.DevPairs)
	t.Notice(fmt.Sprintf("so that the model does not forget, each epoch replays %d from %d pairs %s; --replay 0 makes a pure specialist",
		store.WeightedRange{Pairs: result.Pairs, Weight: result.Weight}.Places(), result.Pairs, what))
	return nil
}

// exclusion keeps --exclude and the new development set out of the old text, with their tokenised or lower-cased copies.
func (t *Training) exclusion(ctx context.Context, data *store.Data) (func(store.Pair) bool, error) {
	// The files are in the direction in which the data is stored.
	v := data.Vocabularies
	if t.Settings.Reverse {
		v = v.Reversed()
	}
	decode := func(source, target []int32) read.Pair {
		return read.Pair{Source: v.Source.Decode(source), Target: v.Target.Decode(target)}
	}
	textOf := func(pair store.Pair) read.Pair {
		if t.Settings.Reverse {
			return decode(pair.Target, pair.Source)
		}
		return decode(pair.Source, pair.Target)
	}

	options := corpus.Options{Vocabularies: &v, Monolingual: data.Monolingual()}
	if t.Files != nil {
		options = t.Text.Options
	}
	excluded, err := options.ReadExclusion(ctx, func(text read.Pair) read.Pair {
		return decode(v.Source.Encode(text.Source), v.Target.Encode(text.Target))
	})
	if err != nil {
		return nil, err
	}
	for i := range data.Dev.Len() {
		pair, err := data.Dev.At(i)
		if err != nil {
			return nil, err
		}
		excluded.Add(textOf(pair))
	}
	return func(pair store.Pair) bool { return excluded.Stops(textOf(pair)) }, nil
}

// inventReplay translates in this process, also for a cluster.
func (t *Training) inventReplay(ctx context.Context, plan replay.Plan, dir string) (result replay.Result, _ error) {
	if plan.Data.Monolingual() {
		return result, fmt.Errorf("%w for a language model: to keep more of what it knew, give some as more DATA", replay.ErrNothing)
	}
	defer t.Progress("")
	err := t.WithDraws(ctx, t.Pretrained.Dir, func(translate func([]string) ([]string, error)) (err error) {
		done := 0
		result, err = plan.Invent(ctx, dir, t.PretrainedPath, func(lines []string) ([]string, error) {
			t.Progress(fmt.Sprintf("translating random sources to replay: %d", done))
			done += len(lines)
			return translate(lines)
		})
		return err
	})
	return result, err
}
