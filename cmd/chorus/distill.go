package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"chorus/internal/corpus"
	"chorus/internal/corpus/store"
	"chorus/internal/distill"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/search"
	"chorus/internal/nmt/transformer"
	"chorus/internal/nmt/translator"
	"chorus/internal/run"
	"chorus/internal/run/settings"
)

// A distillation is a training whose pairs a teacher translates first.
type distillation struct {
	*training
	teacher     *run.Model
	teacherPath string
	plan        distill.Plan
	// begun says that the plan is the run's stored one.
	begun bool
}

func newDistillCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "distill MODEL DATA -o RUN",
		Short: "Train one model on the translations of a mixture",
		Long: `Train one model on the translations of a mixture, or of any other model. MODEL is never changed.

MODEL translates the source side of DATA. A student learns from those pairs, and is
validated on DATA's own development set. DATA is files, or folders that were prepared
with --vocab-from MODEL.

The student has the size of one of MODEL's components, unless --preset or other flags
say otherwise. It is post-norm and left-to-right, so chorus export takes it. All else
is as in chorus train: the same command resumes the translating or the training.`,
		Example: "  chorus distill MIXTURE DATA -o STUDENT",
		Args:    operands(1, -1),
	}
	d := &distillation{training: newTraining(command)}
	d.distillation = d
	d.flags.IntVar(&d.plan.Beam, "beam", search.DefaultBeam, fmt.Sprintf("the teacher's hypotheses for each sentence, up to %d; 1 is greedy search", search.MaxBeam))
	d.flags.Float64Var(&d.plan.LengthPenalty, "length-penalty", search.DefaultLengthPenalty,
		fmt.Sprintf("the teacher ranks by log-probability / length^`A`, with A from 0 to %g", search.MaxLengthPenalty))
	d.flags.BoolVar(&d.plan.Sentences, sentencesFlag, false, "each source is one sentence already: the teacher cuts only those that are too long for it")
	d.describeDefaults("by the teacher's size", "preset")
	d.describeDefaults("1; with a --strategy for mixtures, the preset's", "components")
	d.describeDefaults(transformer.PostNorm, "norm")
	d.describeDefaults("the teacher's; with --preset, the preset's", sizeFlags...)
	d.describeDefaults("the teacher's; with --preset, "+transformer.ReLU, "activation")
	for _, name := range vocabularyFlags {
		d.flags.Lookup(name).Hidden = true
	}
	command.RunE = func(_ *cobra.Command, args []string) (err error) {
		if d.teacher, err = run.OpenModel(args[0]); err != nil {
			return err
		}
		defer d.teacher.Close()
		if d.teacherPath = args[0]; d.teacher.LongestSource == 0 {
			return fmt.Errorf("%s: %w", args[0], translator.ErrLanguageModel)
		}
		return d.execute(command, args[1:])
	}
	return command
}

// adoptTeacher takes the student's defaults from the teacher, and holds a run that has begun to its plan.
func (d *distillation) adoptTeacher() (err error) {
	if d.plan.Teacher, err = d.teacher.WeightsSHA256(); err != nil {
		return err
	}
	if err := d.checkOutside(d.teacherPath); err != nil {
		return err
	}
	stored, err := distill.ReadPlan(distill.Dir(d.output))
	switch {
	case err == nil:
		err = d.resume(stored)
	case errors.Is(err, fs.ErrNotExist) && d.stored != nil:
		err = fmt.Errorf("%s holds a run that is no distillation: give -o a new folder", d.output)
	case errors.Is(err, fs.ErrNotExist):
		d.plan.Reverse, d.plan.Mix = d.settings.Reverse, cmp.Or(d.teacher.Mix, string(mixture.Posterior))
		err = search.Options{Beam: d.plan.Beam, NBest: 1, LengthPenalty: d.plan.LengthPenalty, Mix: mixture.Mix(d.plan.Mix)}.Validate()
		err = errors.Join(err, distill.CheckVacant(d.output))
	}
	if err != nil {
		return err
	}
	d.prepareFor(d.teacher)
	return settings.ApplyStudent(d.flags, d.teacher.Shape)
}

func (d *distillation) resume(stored distill.Plan) error {
	if stored.Teacher != d.plan.Teacher {
		return fmt.Errorf("the run in %s learns from other weights than %s has now: give the same teacher, or -o a new folder", d.output, d.teacher.Dir)
	}
	for _, setting := range []struct {
		name          string
		stored, given any
	}{
		{"beam", stored.Beam, d.plan.Beam}, {"length-penalty", stored.LengthPenalty, d.plan.LengthPenalty},
		{sentencesFlag, stored.Sentences, d.plan.Sentences}, {"reverse", stored.Reverse, d.settings.Reverse},
	} {
		if d.flags.Changed(setting.name) && setting.stored != setting.given {
			return fmt.Errorf("the run in %s has %s %v, not %v: resume it with the same settings, or give -o a new folder", d.output, setting.name, setting.stored, setting.given)
		}
	}
	d.plan, d.begun, d.settings.Reverse = stored, true, stored.Reverse
	if d.stored != nil {
		return nil
	}
	return settings.ResumeStudent(d.flags, d.output, stored.Student)
}

// inputPaths are the teacher and all that DATA is read from.
func (d *distillation) inputPaths(inputs []string) []string {
	options := d.data.options
	paths := slices.Concat([]string{d.teacherPath, d.teacher.Dir, options.Source, options.Target}, inputs, options.Dev, options.Exclude)
	for _, folder := range d.folders {
		paths = append(paths, folder.Dir)
	}
	return paths
}

// checkInputsOutside refuses a teacher or DATA in dir, where the translating replaces and deletes.
func (d *distillation) checkInputsOutside(dir string, inputs []string) error {
	for _, path := range d.inputPaths(inputs) {
		if inside, err := liesIn(path, dir); err != nil {
			return err
		} else if inside && path != "" {
			return fmt.Errorf("%s lies in %s, where distill replaces and deletes files: move it, or give -o another folder", path, distill.Dir(d.output))
		}
	}
	return nil
}

// makePairs has the teacher translate DATA, unless that is done, and makes the result the training's data.
func (d *distillation) makePairs(ctx context.Context, inputs []string, started time.Time) (err error) {
	dir, err := filepath.Abs(distill.Dir(d.output))
	if err != nil {
		return err
	}
	if err := d.checkInputsOutside(dir, inputs); err != nil {
		return err
	}
	if d.begun && d.plan.Finished(dir) {
		err = d.identifyData(ctx, inputs)
	} else {
		err = d.translate(ctx, inputs, dir, started)
		d.waitNodes = 0 // a node that was lost meanwhile must not hold the student up
	}
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(dir, run.ModelDir)); err != nil { // the teacher's copy
		return err
	}
	if d.folders = d.plan.Outputs(dir); d.settings.Shape.Norm != transformer.PostNorm || d.settings.Shape.RightToLeft {
		notice("chorus export will not take this student, which is not both post-norm and left-to-right")
	}
	return settings.Values{"replicas": strconv.Itoa(d.plan.Replicas)}.Apply(d.flags)
}

// identifyData prepares DATA if it is files, and refuses any but the plan's.
func (d *distillation) identifyData(ctx context.Context, files []string) error {
	otherData := fmt.Errorf("the run in %s was started on other data: resume it with the same DATA and flags for preparing it, or give -o a new folder", d.output)
	if d.folders == nil {
		dir := filepath.Join(d.output, "data")
		d.data.options.Threads = d.device.threads
		if _, err := d.data.prepare(ctx, files, d.settings.Seed, dir); errors.Is(err, corpus.ErrOtherData) {
			return otherData
		} else if err != nil {
			return err
		}
		d.folders = []store.Folder{{Dir: dir, Weight: 1}}
	}
	inputs, err := distill.Inputs(d.folders)
	if err == nil && d.begun && !slices.Equal(inputs, d.plan.Inputs) {
		return otherData
	}
	d.plan.Inputs = inputs
	return err
}
