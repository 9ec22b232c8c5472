package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"chorus/internal/disk"
	"chorus/internal/nmt/topics"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

// Submit plans the run into job, which the caller closes, and hands it to the session's nodes unless they have it already.
func (t *Training) Submit(ctx context.Context, session *Session, job *Run) (err error) {
	if t.Devices, err = session.Devices(); err != nil {
		return err
	}
	if job.ID = session.ID; session.Serving() {
		return t.refuse(t.attach(ctx, job))
	}
	if t.Stored == nil {
		if err := settings.CheckPrecision(t.Settings.Precision, t.Devices[0]); err != nil {
			return err
		}
	}
	if err := t.plan(ctx, job); err != nil {
		return t.refuse(err)
	}
	if err := t.dropLastStep(job); err != nil {
		return err
	}
	if err := job.Term.WriteFile(run.SettingsFile, disk.Bytes(settings.Marshal(job.Settings, job.Data.Fingerprint))); err != nil {
		return err
	}
	if err := errors.Join(t.seed(job), t.splitByTopic(ctx, job)); err != nil {
		return err
	}
	job.Deadline = session.Deadline // for the estimate of the time left
	return session.Submit(ctx, job.Term, job.Folders)
}

// dropLastStep lets a new --steps or --epochs overrule the end that an operator set.
func (t *Training) dropLastStep(job *Run) error {
	controls, err := run.ReadControls(t.Output)
	if err != nil || controls.LastStep == 0 || t.Stored == nil {
		return err
	}
	before, _, err := t.Stored.Settings(job.Data)
	if err != nil {
		return err
	}
	if before.Steps == job.Settings.Steps && before.Epochs == job.Settings.Epochs {
		t.Notice(fmt.Sprintf("the run ends at step %d, as chorus admin set had it: another --steps or --epochs overrules that", controls.LastStep))
		return nil
	}
	controls.LastStep = 0
	return job.Term.WriteControls(controls)
}

// attach makes sure that the run which the nodes serve is the one that was asked for.
func (t *Training) attach(ctx context.Context, job *Run) (err error) {
	if t.Stored == nil {
		return fmt.Errorf("another command has just started a run in %s: try again to follow it", t.Output)
	}
	if err := t.plan(ctx, job); err != nil {
		return err
	}
	if running, _, err := t.Stored.Settings(job.Data); err != nil || running != job.Settings {
		return fmt.Errorf("the run in %s is going on with other settings: end it with chorus admin stop, and then this command goes on with these", t.Output)
	}
	if job.Submission, err = run.ReadSubmission(t.Output); err != nil {
		return err
	}
	t.Notice(fmt.Sprintf("following the run in %s, which the cluster already has", t.Output))
	return t.splitByTopic(ctx, job)
}

// splitByTopic opens the run's topic labels, and first makes them if it has none.
func (t *Training) splitByTopic(ctx context.Context, job *Run) (err error) {
	s := job.Settings
	if !s.SplitsByTopic() {
		return nil
	}
	if job.Topics, err = run.OpenTopicLabels(t.Output, job.Data, s.Components); !errors.Is(err, fs.ErrNotExist) || job.Term == nil {
		return err
	}
	defer t.Progress("")
	options := topics.Options{Topics: s.Components, Seed: s.Seed, Threads: t.Text.Threads, Progress: t.Progress}
	model, err := topics.Fit(ctx, job.Data, options)
	if err != nil {
		return err
	}
	if err := job.Term.WriteTopicLabels(ctx, job.Data, s.Components, model.Labeller(options)); err != nil {
		return err
	}
	if job.Topics, err = run.OpenTopicLabels(t.Output, job.Data, s.Components); err != nil {
		return err
	}
	sizes := make([]int64, s.Components)
	for z := range sizes {
		sizes[z] = job.Topics.Size(z)
	}
	t.Notice(fmt.Sprintf("pairs in each topic: %d", sizes))
	return nil
}
