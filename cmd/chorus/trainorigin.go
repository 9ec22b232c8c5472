package main

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"chorus/internal/corpus/language"
	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
)

// finetuneDevShare is above prepare's, since a client's corpus is small and the
// development set alone chooses the number of steps.
const finetuneDevShare = 0.1

// openPretrained opens the trained model that the run begins from: finetune's, or that of --init.
func (t *training) openPretrained() (err error) {
	if t.pretrained, err = run.OpenModel(t.pretrainedPath); err != nil {
		return err
	}
	t.data.options.DevShare = finetuneDevShare
	if t.pretrained.LongestSource == 0 { // a language model
		t.data.options.Monolingual = true
	}
	return nil
}

// prepareFor has files cut with a model's vocabularies.
func (t *training) prepareFor(model *run.Model) {
	if t.data.options.Vocabularies = &model.Vocabularies; t.settings.Reverse {
		t.data.options.Vocabularies = new(model.Vocabularies.Reversed())
	}
}

// checkOutside refuses a new run inside the model that it reads.
func (t *training) checkOutside(model string) error {
	inside, err := liesIn(t.output, model)
	if inside && t.stored == nil {
		return fmt.Errorf("%s lies in the model, which must stay as it is: give -o another folder", t.output)
	}
	return err
}

// liesIn reports whether path is dir or below it, once links are followed. Neither need exist.
func liesIn(path, dir string) (bool, error) {
	path, pathErr := filepath.Abs(path)
	dir, dirErr := filepath.Abs(dir)
	if err := errors.Join(pathErr, dirErr); err != nil {
		return false, err
	}
	relative, err := filepath.Rel(followLinks(dir), followLinks(path))
	return err == nil && filepath.IsLocal(relative), nil
}

// followLinks resolves as much of an absolute path as exists.
func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(followLinks(parent), filepath.Base(path))
	}
	return path
}

// adopt takes the settings that the pretrained model decides.
func (t *training) adopt() error {
	model := t.pretrained
	t.prepareFor(model)
	hash, err := model.WeightsSHA256()
	if err = errors.Join(err, t.checkOutside(t.pretrainedPath)); err != nil {
		return err
	}
	pretrained := settings.Pretrained{Shape: model.Shape, Components: model.Components, Strategy: model.Strategy, SHA256: hash}
	switch {
	case t.stored == nil && t.finetunes:
		t.replayGiven = t.flags.Changed("replay")
		return pretrained.Apply(t.flags)
	case !t.finetunes && model.Components > 1:
		return fmt.Errorf("--init takes one model, and %s is a mixture of %d: chorus finetune goes on with a mixture, and chorus distill makes one model of it", model.Dir, model.Components)
	case t.stored == nil:
		return pretrained.ApplyAsInit(t.flags)
	case t.finetunes && !t.settings.Finetunes():
		return fmt.Errorf("%s holds a run that is no fine-tuning: give -o a new folder", t.output)
	case !t.finetunes && t.settings.Init == "":
		return fmt.Errorf("the run in %s did not begin with --init: leave that out to resume it, or give -o a new folder", t.output)
	case t.settings.Origin() != hash:
		return fmt.Errorf("the run in %s began from other weights than %s has now: resume it with chorus train and no model, or give -o a new folder", t.output, model.Dir)
	}
	return nil
}

func (t *training) checkVocabularies(data *store.Data, dir string) error {
	if t.pretrained == nil {
		return nil
	}
	if isLanguageModel := t.pretrained.LongestSource == 0; isLanguageModel != data.Monolingual() {
		return fmt.Errorf("%s does not suit %s: a language model learns from monolingual text, and a translation model from pairs", dir, t.pretrained.Dir)
	}
	own, its := t.pretrained.Vocabularies, data.Vocabularies
	if !language.Same(own.From, own.To) && language.Same(own.From, its.To) && language.Same(own.To, its.From) {
		return fmt.Errorf("the model translates %s to %s, and %s would be read from %s to %s: --reverse turns the data round", own.From, own.To, dir, its.From, its.To)
	}
	if !bytes.Equal(own.Source.Bytes(), its.Source.Bytes()) || !bytes.Equal(own.Target.Bytes(), its.Target.Bytes()) {
		return fmt.Errorf("%s was prepared with other vocabularies than the model's: give the text files, or prepare them with --vocab-from %s", dir, t.pretrained.Dir)
	}
	return nil
}

// seed saves the pretrained model as the run's first checkpoint, so that no node
// needs the model itself.
func (t *training) seed(job *step.Job) error {
	if steps, err := run.CheckpointSteps(t.output); err != nil || len(steps) > 0 || t.pretrained == nil {
		return err
	}
	return job.Term.StartFrom(t.pretrained, job.Settings.Strategy, job.Order().Learners(0))
}
