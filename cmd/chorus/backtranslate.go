package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"chorus/internal/corpus/read"
	"chorus/internal/resumable"
	"chorus/internal/run"
)

// savesPerBatch cuts the translator's batches, since an interruption loses the one under way.
const savesPerBatch = 4

// A backtranslation is one invocation of backtranslate.
type backtranslation struct {
	flags  *pflag.FlagSet
	model  modelFlags
	search searchFlags
	text   monolingualText

	modelPath, output string
	timeLimit         time.Duration
	started           time.Time
}

func newBacktranslateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backtranslate MODEL [FILE] -o PAIRS.tsv",
		Short: "Make pairs of monolingual target text, with a reverse model",
		Long: `Make pairs of monolingual target text, with a model from train --reverse.

FILE has a sentence a line, and may be compressed, a folder, or left out for stdin.
Each row of PAIRS.tsv is the model's translation, a tab and the sentence, which is
the forward order that prepare reads. MODEL may be a RUN.

The rows grow in PAIRS.tsv.partial. After any interruption the same command goes on.`,
		Example: "  chorus backtranslate REVERSE news.en.gz -o back.tsv",
		Args:    operands(1, 2),
	}
	b := &backtranslation{flags: command.Flags()}
	b.flags.StringVarP(&b.output, "output", "o", "", "the `file` of pairs to make")
	b.flags.DurationVar(&b.timeLimit, "time", 0, "stop this invocation after so long, such as 10m or 12h")
	b.text.register(b.flags)
	b.model.register(b.flags)
	b.model.registerTarget()
	b.search.register(b.flags)
	command.RunE = func(_ *cobra.Command, args []string) error {
		if b.modelPath, b.text.path, b.started = args[0], "-", time.Now(); len(args) > 1 {
			b.text.path = args[1]
		}
		switch {
		case b.output == "":
			return errors.New("usage: " + command.UseLine())
		case b.output == "-" || strings.HasSuffix(b.output, "/") || !read.NamesPlainTable(b.output):
			return fmt.Errorf("-o is %s, but the pairs go into a file of plain text with tabs: give a name such as pairs.tsv", b.output)
		case b.flags.Changed("time") && b.timeLimit <= 0:
			return fmt.Errorf("time is %s but must be above 0", b.timeLimit)
		}
		ctx, release := untilSignal()
		defer release()
		return signalOr(ctx, b.execute(ctx), backtranslationResumes)
	}
	return command
}

const backtranslationResumes = "what is done is saved, and the same command resumes"

func (b *backtranslation) execute(ctx context.Context) error {
	weights, err := b.hashModels()
	if err != nil {
		return err
	}
	return b.model.with(b.modelPath, func(model loadedModel) error {
		if loaded, err := b.hashModels(); err != nil {
			return err
		} else if !maps.Equal(loaded, weights) {
			return errors.New("a model changed while it was loaded: use a copy of one that is still training")
		}
		return b.write(ctx, model, b.settings(model, weights))
	})
}

// hashModels knows a model by its weights, since a path may move and a run may train on.
func (b *backtranslation) hashModels() (hashes map[string]string, err error) {
	hashes = map[string]string{}
	if hashes["the model"], err = weightsHash(b.modelPath); err != nil {
		return nil, err
	}
	if path := b.flags.Lookup(lmFlag).Value.String(); path != "" {
		if hashes["--"+lmFlag], err = weightsHash(path); err != nil {
			return nil, fmt.Errorf("--lm: %w", err)
		}
	}
	return hashes, nil
}

func weightsHash(path string) (string, error) {
	model, err := run.OpenModel(path)
	if err != nil {
		return "", err
	}
	defer model.Close()
	return model.WeightsSHA256()
}

// settings are all that decides the pairs beside the sentences, so a flag counts unless it is known not to.
func (b *backtranslation) settings(model loadedModel, weights map[string]string) map[string]string {
	settings := map[string]string{}
	b.flags.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"output", "time", "encoding", "any-language", "device", "threads", "help"}, flag.Name) {
			settings["--"+flag.Name] = flag.Value.String()
		}
	})
	maps.Copy(settings, weights)
	if settings["--"+sentencesFlag] == "false" { // a journal need not name it
		delete(settings, "--"+sentencesFlag)
	}
	if settings["--mix"] = string(model.mix); !b.flags.Changed("component") {
		settings["--component"] = "all"
	}
	return settings
}

func (b *backtranslation) write(ctx context.Context, model loadedModel, settings map[string]string) error {
	options, err := b.search.options(model.mix, 1)
	if err != nil {
		return err
	}
	if err := b.text.open(ctx, model.from, model.to); err != nil {
		return err
	}
	status := newStatusLine(b.text.total)
	defer status.close()

	begun := false
	answer := func(first int64, sentences []string) (rows []byte, err error) {
		switch {
		case begun && b.timeLimit > 0 && time.Since(b.started) >= b.timeLimit:
			err = stoppedError{fmt.Errorf("time is up after %d sentences: %s", first, backtranslationResumes), exitUnfinished}
		case first == 0:
			err = b.text.checkLanguage(sentences, model.from, model.to)
		case !begun:
			status.print(fmt.Sprintf("resuming after %d sentences", first))
		}
		if begun = true; err != nil {
			return nil, err
		}
		status.show(first, b.text.progress(first))
		options.FirstLine = first
		lists, err := model.Translate(ctx, sentences, options)
		for i, list := range lists {
			rows = fmt.Appendf(rows, "%s\t%s\n", list[0].Text, sentences[i])
		}
		return rows, err
	}
	result, err := resumable.Write(ctx, b.output, resumable.Job{
		Settings: settings, Answer: answer, BatchItems: model.BatchLines() / savesPerBatch,
		Inputs: []string{b.text.path, b.modelPath, b.flags.Lookup(lmFlag).Value.String()},
		Items:  func(visit func(string) error) error { return b.text.each(ctx, visit) },
	})
	switch {
	case err != nil:
		return err
	case result.WasFinished:
		status.print(fmt.Sprintf("%s already holds these %d pairs", b.output, result.Items))
		return nil
	}
	for _, file := range b.text.files {
		status.print(describeRows(file, "sentences"))
	}
	status.print(fmt.Sprintf("wrote %d pairs, %s to %s, in %s", result.Items, model.to, model.from, b.output))
	return nil
}
