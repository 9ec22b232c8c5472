package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"chorus/actors"
	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/translator"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
	"chorus/messages"
)

const translatingResumes = "the translations so far are saved, and the same command resumes"

// translate submits the translating in dir, unless the cluster has it already, and follows it to its end.
func (d *distillation) translate(ctx context.Context, inputs []string, dir string, started time.Time) (err error) {
	client, nodes, disconnect, err := d.reachNodes(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disconnect()) }()
	submission, _ := run.ReadSubmission(dir) // there is none at first
	serving := slices.IndexFunc(nodes, isServing)
	if serving >= 0 && nodes[serving].Run != submission.ID {
		return actors.Busy(nodes[serving])
	}
	if d.infos, err = d.devices(nodes); err != nil && serving < 0 {
		return err
	} else if err != nil {
		d.infos = []gpu.Info{{Name: "no device yet"}}
	} else if err := settings.CheckPrecision(d.settings.Precision, d.infos[0]); err != nil {
		return err
	}

	job := &step.Job{}
	defer func() { err = errors.Join(err, job.Close()) }()
	if err := d.rehearse(ctx, job, inputs); err != nil {
		return err
	}
	if serving >= 0 {
		if err := d.plan.Write(dir); err != nil { // the student's --steps may be new
			return err
		}
		job.ID = submission.ID
		notice(fmt.Sprintf("following the translating for %s, which the cluster already has", d.output))
	} else if err := d.writeSubmission(ctx, job, dir, started); err != nil {
		return err
	} else if err := client.Submit(ctx, nodes, job.ID, dir); err != nil {
		return err
	}
	defer d.invite(filepath.Dir(dir))()
	notice(fmt.Sprintf("translating %d sentences on %s: K=%d, a beam of %d", job.Data.Pairs, deviceNames(d.infos, d.plan.Precision), d.teacher.Components, d.plan.Beam))
	return d.followTranslating(ctx, client, job, dir)
}

// rehearse plans the student's run on DATA itself, so that what it would refuse is
// refused before hours of translating. The job then holds the run's term.
func (d *distillation) rehearse(ctx context.Context, job *step.Job, inputs []string) (err error) {
	if d.folders == nil {
		if err := checkFiles(inputs); err != nil {
			return err
		}
		if err := d.claimFolder(ctx, job, inputs); err != nil {
			return err
		}
		if own := filepath.Join(d.output, "data"); !exists(own) {
			defer func() {
				if err != nil && d.folders != nil { // or it would stand in the way of the next try
					err = errors.Join(err, os.RemoveAll(own))
				}
			}()
		}
	}
	if err := d.identifyData(ctx, inputs); err != nil {
		return err
	}
	trial := training{flags: d.flags, settings: d.settings, data: d.data, files: d.files, infos: d.infos, pretrained: d.teacher}
	if _, err := trial.resolve(job, d.folders); err != nil {
		return err
	}
	if !d.begun {
		if err := d.checkSources(job.Data.Train); err != nil {
			return err
		}
		d.plan.Precision, d.plan.Replicas = job.Settings.Precision, job.Settings.Replicas
	}
	d.plan.Student = settings.Given(d.flags)
	d.plan.Student["replicas"] = strconv.Itoa(d.plan.Replicas)
	if job.Term == nil {
		return d.claimFolder(ctx, job, inputs)
	}
	return nil
}

// claimFolder takes the run's term, in a folder that is as private as the teacher and DATA.
func (d *distillation) claimFolder(ctx context.Context, job *step.Job, inputs []string) error {
	if err := run.KeepPrivate(d.output, d.inputPaths(inputs)...); err != nil {
		return err
	}
	return d.takeTerm(ctx, job)
}

// checkSources warns of text that the teacher cannot read, and refuses any that does not tell it which of several targets is meant.
func (d *distillation) checkSources(pairs *store.Pairs) error {
	const sampled = 1000
	segmenter := translator.NewSegmenter(d.teacher.Vocabularies, d.teacher.LongestSource)
	every, stride := max(1, pairs.Len()/sampled), int64(1)
	if len(segmenter.Tags()) == 0 {
		stride = every
	}
	var sample []string
	for i := int64(0); i < pairs.Len(); i += stride {
		pair, err := pairs.At(i)
		if err != nil {
			return err
		}
		source := segmenter.StoredText(pair.Source)
		if _, err := segmenter.Cut(source); err != nil {
			return fmt.Errorf("the source of pair %d: %w", i+1, err)
		}
		if i%every == 0 {
			sample = append(sample, source)
		}
	}
	if warning := segmenter.Unseen(sample); warning != "" {
		notice("chorus: " + warning)
	}
	return nil
}

// writeSubmission copies the teacher too, so that no node needs the model itself.
func (d *distillation) writeSubmission(ctx context.Context, job *step.Job, dir string, started time.Time) error {
	term, err := run.TakeTerm(ctx, dir)
	if err != nil {
		return err
	}
	job.ID, job.WaitNodes = rand.Text(), d.waitNodes
	if d.timeLimit > 0 {
		job.Deadline = started.Add(d.timeLimit)
	}
	err = d.plan.Write(dir) // first, since it marks the folder as distill's own
	if err == nil {
		err = term.PublishModel(d.teacher.Description, d.teacher.Vector)
	}
	if err == nil {
		err = term.WriteSubmission(job.Submission)
	}
	return errors.Join(err, term.Close())
}

func (d *distillation) followTranslating(ctx context.Context, client *actors.Client, job *step.Job, dir string) error {
	view := translatingView{newStatusLine(job.Data.Pairs), job.Data.Pairs}
	finished, err := d.await(ctx, client, job.ID, dir, view)
	if view.close(); err != nil {
		return err
	}
	switch finished.Reason {
	case messages.Finished_REASON_COMPLETE:
		return nil
	case messages.Finished_REASON_OUT_OF_TIME:
		return stoppedError{errors.New("time is up: " + translatingResumes), exitUnfinished}
	case messages.Finished_REASON_STOPPED:
		if ctx.Err() == nil {
			return stoppedError{errors.New("stopped on request: " + translatingResumes), exitUnfinished}
		}
		return stoppedBy(ctx, translatingResumes)
	default:
		return errors.New(finished.Error)
	}
}

// translatingView shows the teacher's progress on stderr.
type translatingView struct {
	*statusLine
	total int64
}

func (v translatingView) Translated(sentences int64) {
	v.show(sentences, fmt.Sprintf("translated %d of %d sentences", sentences, v.total))
}

func (v translatingView) Notice(text string)            { v.print(text) }
func (translatingView) Stepped(step.TrainingRecord)     {}
func (translatingView) Validated(step.ValidationRecord) {}
