package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"chorus/internal/corpus"
	"chorus/internal/corpus/language"
	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/step"
)

// plan fills in a job: it opens the data, has hold take the run's term, and resolves
// the settings. What it opened stays in the job, also after an error.
func (t *training) plan(ctx context.Context, job *step.Job, inputs []string, hold func(context.Context, *step.Job) error) (err error) {
	var reasons []string
	if t.folders != nil {
		// Wrong data or settings are refused before a folder is made.
		if reasons, err = t.resolve(job, t.folders); err != nil {
			return err
		}
		if t.stored == nil {
			if err := job.Data.CheckDev(ctx); err != nil {
				return err
			}
		}
		if err := hold(ctx, job); err != nil {
			return err
		}
	} else if reasons, err = t.planFromText(ctx, job, inputs, hold); err != nil {
		return err
	}
	if t.stored == nil && t.settings.Replay > 0 {
		// The data alone has passed every check. The batch and the schedule now take in the old text.
		if err := t.writeReplay(ctx, job); err != nil {
			return err
		}
		folders := job.Folders
		err = job.Data.Close()
		if job.Data, job.Folders = nil, nil; err != nil {
			return err
		}
		if reasons, err = t.resolve(job, folders); err != nil {
			return err
		}
	}
	for _, reason := range reasons {
		notice(reason)
	}

	s := job.Settings
	what := fmt.Sprintf("%s, %s to %s,", s.Strategy, job.Data.From, job.Data.To)
	if job.Data.Monolingual() {
		what = "a language model of " + job.Data.To
	}
	notice(fmt.Sprintf("training %s on %s: K=%d with %d weights each, %d pairs, B=%d",
		what, deviceNames(t.infos, s.Precision), s.Components, job.Model.Count(), job.Data.Pairs, s.Batch))
	if s.Components > 1 && s.SharedSteps > 0 {
		notice(fmt.Sprintf("the components share their first %d steps", s.SharedSteps))
	}
	return nil
}

func (t *training) takeTerm(ctx context.Context, job *step.Job) (err error) {
	if job.Term, err = run.TakeTerm(ctx, t.output); err != nil {
		return err
	}
	if t.stored == nil && exists(t.settingsPath()) {
		return fmt.Errorf("another command has just started a run in %s: try again to resume it", t.output)
	}
	return nil
}

// planFromText prepares files into the run's folder. A resumed run reads them
// again if they may have changed, to be sure that they are the same.
func (t *training) planFromText(ctx context.Context, job *step.Job, files []string, hold func(context.Context, *step.Job) error) ([]string, error) {
	if err := checkFiles(files); err != nil {
		return nil, err
	}
	if err := hold(ctx, job); err != nil {
		return nil, err
	}
	dir := filepath.Join(t.output, "data")
	fresh := !exists(dir)
	t.data.options.Threads = t.device.threads
	_, err := t.data.prepare(ctx, files, t.settings.Seed, dir)
	if errors.Is(err, corpus.ErrOtherData) && t.stored != nil {
		return nil, t.otherData()
	} else if err != nil {
		return nil, err
	}
	reasons, err := t.resolve(job, []store.Folder{{Dir: dir, Weight: 1}})
	if err != nil && fresh {
		return nil, errors.Join(err, os.RemoveAll(dir)) // or it would stand in the way of the next try
	}
	return reasons, err
}

func checkFiles(files []string) error {
	for _, file := range files {
		if _, err := os.Stat(file); err != nil && file != "-" {
			return err
		}
	}
	return nil
}

// resolve returns its reasons for the choices that a user may wonder at.
func (t *training) resolve(job *step.Job, folders []store.Folder) (reasons []string, err error) {
	if t.settings.Replays() {
		own := t.replayFolder()
		if !store.IsData(own.Dir) {
			return nil, fmt.Errorf("the run replays the text in %s, which is gone: put it back, or give -o a new folder", own.Dir)
		}
		folders = append(slices.Clone(folders), own)
	}
	for _, folder := range folders {
		if folder.Dir, err = filepath.Abs(folder.Dir); err != nil {
			return nil, err
		}
		if !utf8.ValidString(folder.Dir) {
			return nil, fmt.Errorf("the path %q is not UTF-8: rename that folder", folder.Dir)
		}
		job.Folders = append(job.Folders, folder)
	}
	if job.Data, err = store.OpenAll(folders); err != nil {
		return nil, err
	}
	dir := folders[0].Dir
	if t.stored != nil && t.stored.Fingerprint() != job.Data.Fingerprint {
		return nil, t.otherData()
	}
	for given, has := range map[*string]string{&t.data.options.From: job.Data.From, &t.data.options.To: job.Data.To} {
		if *given != "" && !language.Same(*given, has) {
			return nil, fmt.Errorf("%s was prepared from %s to %s: leave out --from and --to, and give --reverse for the other direction", dir, job.Data.From, job.Data.To)
		}
	}
	job.Data.Orient(t.settings.Reverse)
	if err := t.checkVocabularies(job.Data, dir); err != nil {
		return nil, err
	}
	if err := t.applyFileWeights(job.Data); err != nil {
		return nil, err
	}
	job.Model, reasons, err = t.settings.Resolve(t.flags, job.Data, t.infos)
	job.Settings = t.settings
	return reasons, err
}

func (t *training) otherData() error {
	advice := "the DATA that it was started on, in the same order and with the same weights"
	if own := filepath.Join(t.output, "data"); store.IsData(own) {
		advice = "the same files and flags for preparing them, or with " + own + " as DATA"
	}
	return fmt.Errorf("the run in %s was started on other data: resume it with %s, or give -o a new folder", t.output, advice)
}

// findFolders notes the inputs that are prepared data, and refuses what would be
// silently ignored beside it. A --config file may hold such keys, since prepare reads it too.
func (t *training) findFolders(inputs []string) error {
	files := new(rawFiles)
	for _, input := range inputs {
		if folder, isData, err := store.ParseFolder(input); err != nil {
			return err
		} else if isData {
			t.folders = append(t.folders, folder)
		} else if err := files.add(input); err != nil {
			return err
		}
	}
	if t.folders == nil {
		t.files = files
		return nil
	}
	if files.paths != nil {
		return fmt.Errorf("%s is prepared data and %s is not: prepare that too, with --vocab-from %[1]s", t.folders[0].Dir, files.paths[0])
	}
	if given := t.preparingFlags(); len(given) > 0 {
		return fmt.Errorf("%s is already prepared, so --%s would do nothing: give it to chorus prepare", inputs[0], given[0])
	}
	return nil
}

// preparingFlags lists the flags given so far that only preparing reads.
func (t *training) preparingFlags() (names []string) {
	new(dataFlags).flags().VisitAll(func(flag *pflag.Flag) {
		if t.flags.Changed(flag.Name) && flag.Name != "from" && flag.Name != "to" {
			names = append(names, flag.Name)
		}
	})
	return names
}
