package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/pflag"

	"chorus/internal/corpus"
	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/translator"
	"chorus/internal/replay"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
)

// leastTokensPerWeight guesses low at the size of the corpus that a model has learnt from.
const leastTokensPerWeight = 0.1

func (t *training) replayFolder() store.Folder {
	return store.Folder{Dir: filepath.Join(t.output, run.ReplayDir), Weight: t.settings.ReplayWeight}
}

// writeReplay gives a new fine-tuning its replay folder, if there is anything to put in it.
func (t *training) writeReplay(ctx context.Context, job *step.Job) (err error) {
	plan := replay.Plan{Data: job.Data, Reverse: t.settings.Reverse, Seed: t.settings.Seed}
	newTokens, err := t.settings.EpochTokens(job.Data)
	if err != nil {
		return err
	}
	planFor := func(oldTokens float64) {
		if !t.replayGiven {
			t.settings.FitReplay(newTokens, oldTokens)
		}
		plan.Tokens = newTokens * t.settings.Replay
	}

	var result replay.Result
	var what string
	err = job.Term.PublishReplay(func(dir string) (err error) {
		old, missing := replay.OpenOld(t.pretrained)
		if missing == nil {
			planFor(float64(old.TargetTokens + old.Pairs))
			if plan.Excludes, err = t.exclusion(ctx, job.Data); err == nil {
				result, err = plan.Sample(ctx, dir, old)
			}
			what = "of the data of " + old.Run
			return errors.Join(err, old.Close())
		}
		t.settings.StartShare = settings.StartShareWithoutData
		notice(fmt.Sprintf("the old data is not at hand, so the result will be %.0f%% the model's own weights: %v", 100*t.settings.StartShare, missing))
		planFor(leastTokensPerWeight * float64(job.Model.Count()))
		result, err = t.inventReplay(ctx, plan, dir)
		what = "of random sources and the model's own translations"
		return err
	})
	if errors.Is(err, replay.ErrNothing) {
		notice(err.Error())
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot make the text to replay, which --replay 0 does without: %w", err)
	}
	t.settings.ReplayWeight, t.settings.ReplayDevPairs = result.Weight, int(result.DevPairs)
	notice(fmt.Sprintf("so that the model does not forget, each epoch replays %d from %d pairs %s; --replay 0 makes a pure specialist",
		store.Stretch{Pairs: result.Pairs, Weight: result.Weight}.Places(), result.Pairs, what))
	return nil
}

// exclusion keeps --exclude and the new development set out of the old text, with their tokenised or lower-cased copies.
func (t *training) exclusion(ctx context.Context, data *store.Data) (_ func(store.Pair) bool, err error) {
	// The files are in the direction in which the data is stored.
	v := data.Vocabularies
	if t.settings.Reverse {
		v = v.Reversed()
	}
	decode := func(source, target []int32) read.Pair {
		return read.Pair{Source: v.Source.Decode(source), Target: v.Target.Decode(target)}
	}
	textOf := func(pair store.Pair) read.Pair {
		if t.settings.Reverse {
			return decode(pair.Target, pair.Source)
		}
		return decode(pair.Source, pair.Target)
	}

	options := corpus.Options{Vocabularies: &v, Monolingual: data.Monolingual()}
	if t.folders == nil {
		if options, err = t.data.parsed(); err != nil {
			return nil, err
		}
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
func (t *training) inventReplay(ctx context.Context, plan replay.Plan, dir string) (result replay.Result, _ error) {
	if plan.Data.Monolingual() {
		return result, fmt.Errorf("%w for a language model: to keep more of what it knew, give some as more DATA", replay.ErrNothing)
	}
	status := newStatusLine(0)
	defer status.close()
	whole := modelFlags{device: t.device, flags: new(pflag.FlagSet)}
	err := whole.with(t.pretrained.Dir, func(model loadedModel) (err error) {
		draws := translator.Options{
			Options:  search.Options{Beam: 1, NBest: 1, LengthPenalty: search.DefaultLengthPenalty, Mix: model.mix},
			Sampling: &translator.Sampling{Seed: plan.Seed, Temperature: replay.Temperature},
		}
		result, err = plan.Invent(ctx, dir, t.pretrainedPath, func(lines []string) (translations []string, _ error) {
			status.show(0, fmt.Sprintf("translating random sources to replay: %d", draws.FirstLine))
			lists, err := model.Translate(ctx, lines, draws)
			for _, list := range lists {
				translations = append(translations, list[0].Text)
			}
			draws.FirstLine += int64(len(lines))
			return translations, err
		})
		return err
	})
	return result, err
}

// reportChange compares a fine-tuning's result with the model that it began with.
func reportChange(model *run.Model) {
	before := model.Dev.Before
	if before == nil {
		return
	}
	report := func(set string, before, after run.Quality) {
		text := fmt.Sprintf("perplexity %.2f before and %.2f after", before.Perplexity, after.Perplexity)
		if model.LongestSource > 0 {
			text = fmt.Sprintf("greedy BLEU %.2f before and %.2f after, %s", before.BLEU, after.BLEU, text)
		}
		notice(fmt.Sprintf("on the %s development set: %s", set, text))
	}
	report("new", before.Quality, run.Quality{BLEU: model.Dev.BLEU, Perplexity: model.Dev.Perplexity})
	if before.Old != nil && model.Dev.Old != nil {
		report("old", *before.Old, *model.Dev.Old)
	}
}
