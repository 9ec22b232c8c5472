package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/pflag"

	"chorus/internal/corpus/read"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/translator"
	"chorus/internal/replay"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
)

func (t *training) replayFolder() store.Folder {
	return store.Folder{Dir: filepath.Join(t.output, run.ReplayDir), Weight: t.settings.ReplayWeight}
}

// writeReplay gives a new fine-tuning its replay folder, if there is anything to put in it.
func (t *training) writeReplay(ctx context.Context, job *step.Job) (err error) {
	plan := replay.Plan{Data: job.Data, Reverse: t.settings.Reverse, Seed: t.settings.Seed}
	if plan.Tokens, err = t.settings.EpochTokens(job.Data); err != nil {
		return err
	}
	plan.Tokens *= t.settings.Replay
	if plan.Excluded, err = t.excludedPairs(ctx, job.Data); err != nil {
		return err
	}

	var result replay.Result
	var what string
	err = job.Term.PublishReplay(func(dir string) (err error) {
		old, missing := replay.OpenOld(t.pretrained)
		if missing == nil {
			result, err = plan.Sample(ctx, dir, old)
			what = "of the data of " + old.Run
			return errors.Join(err, old.Close())
		}
		t.settings.StartShare = settings.StartShareWithoutData
		notice(fmt.Sprintf("the old data is not at hand, so the result will be %.0f%% the model's own weights: %v", 100*t.settings.StartShare, missing))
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

// excludedPairs reads --exclude again, since it holds for the old text too.
func (t *training) excludedPairs(ctx context.Context, data *store.Data) (excluded []store.Pair, _ error) {
	o, v := t.data.options, data.Vocabularies
	if len(o.Exclude) == 0 || t.folders != nil {
		return nil, nil
	}
	if t.settings.Reverse {
		v = v.Reversed()
	}
	corpora, err := read.FindContext(ctx, read.Input{
		Files: o.Exclude, From: v.From, To: v.To, DocumentColumn: o.DocumentColumn, Columns: o.Columns, Encoding: o.Encoding, Monolingual: o.Monolingual,
		Whole: true,
	})
	if err != nil {
		return nil, err
	}
	for _, corpus := range corpora {
		if _, again := corpus.Stamp(); !again {
			notice(fmt.Sprintf("--exclude %s can be read only once, so it does not hold for the text that the model has learnt already", corpus.Name()))
			continue
		}
		_, err := corpus.Each(ctx, func(text read.Pair) error {
			pair := store.Pair{Source: v.Source.Encode(text.Source), Target: v.Target.Encode(text.Target)}
			if t.settings.Reverse {
				pair.Source, pair.Target = pair.Target, pair.Source
			}
			excluded = append(excluded, pair)
			return nil
		}, nil)
		if err != nil {
			return nil, err
		}
	}
	return excluded, nil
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
		greedy := translator.Options{Options: search.Options{Beam: 1, NBest: 1, LengthPenalty: search.DefaultLengthPenalty, Mix: model.mix}}
		done := 0
		result, err = plan.Invent(ctx, dir, t.pretrainedPath, func(lines []string) (translations []string, _ error) {
			status.show(0, fmt.Sprintf("translating random sources to replay: %d", done))
			lists, err := model.Translate(ctx, lines, greedy)
			for _, list := range lists {
				translations = append(translations, list[0].Text)
			}
			done += len(lines)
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
