package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"chorus/cluster"
	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/distill"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/messages"
)

// exitUnfinished is sysexits.h's EX_TEMPFAIL: the same command will go on.
const exitUnfinished = 75

var (
	vocabularyFlags = []string{"source-vocab", "target-vocab"}
	sizeFlags       = []string{"encoder-layers", "decoder-layers", "width", "heads", "inner"}
)

// A training is one invocation of train, finetune or distill.
type training struct {
	flags    *pflag.FlagSet
	settings settings.Settings
	data     dataFlags
	device   deviceFlags

	cluster clusterFlag
	// own is the node inside this process, if there is no cluster.
	own     *cluster.Node
	metrics metricsFlag

	output, config string
	timeLimit      time.Duration
	waitNodes      int
	detach         bool

	// folders are the inputs, if those are prepared, and otherwise files are.
	folders []store.Folder
	files   *rawFiles
	// pretrained is the model of --init, or finetune's.
	pretrained     *run.Model
	pretrainedPath string
	replayGiven    bool
	finetunes      bool
	// distillation is there if a teacher makes the pairs.
	distillation *distillation
	// stored is the run.yaml of the run that is resumed, or nil for a new one.
	stored *settings.Stored
	infos  []gpu.Info // of the devices that will compute
}

func newTrainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "train DATA -o RUN",
		Short: "Train a model, or resume its training",
		Long: `Train a model, or resume its training.

DATA is folders that prepare made, or the files that prepare takes. FOLDER:W or
FILE:W has an epoch read those pairs W times. With no --steps,
--epochs or --time, training ends when the development set stops
improving. Ctrl-C saves and stops; the same command goes on from there.

With --cluster the run belongs to the cluster: Ctrl-C only stops following it, and
the same command follows it again.`,
	}
	t := newTraining(command)
	t.flags.StringVar(&t.pretrainedPath, "init", "", "start every component as a copy of this `MODEL`, with its shape and vocabularies")
	command.RunE = func(_ *cobra.Command, inputs []string) error { return t.execute(command, inputs) }
	return command
}

func newTraining(command *cobra.Command) *training {
	t := &training{flags: command.Flags()}
	t.flags.SortFlags = false
	t.flags.StringVarP(&t.output, "output", "o", "", "the run's `folder`")
	t.flags.StringVar(&t.config, "config", "", configUsage)
	t.flags.DurationVar(&t.timeLimit, "time", 0, "stop this invocation after so long, such as 10m or 12h")
	t.flags.AddFlagSet(t.settings.Flags())
	t.device.register(t.flags)
	t.cluster.register(t.flags)
	t.flags.IntVar(&t.waitNodes, "wait-nodes", 0, "with --cluster: hold the start until there are `N` nodes")
	t.flags.BoolVar(&t.detach, "detach", false, "with --cluster: return once the run is submitted")
	t.metrics.register(t.flags)
	t.flags.AddFlagSet(t.data.flags())
	return t
}

// describeDefaults has the help give another default than train's.
func (t *training) describeDefaults(text string, names ...string) {
	for _, name := range names {
		flag := t.flags.Lookup(name)
		usage, _, _ := strings.Cut(flag.Usage, " (default ")
		flag.Usage = fmt.Sprintf("%s (default %s)", usage, text)
		if flag.Value.Type() == "string" {
			flag.DefValue = "" // or the help would add it
		}
	}
}

func (t *training) execute(command *cobra.Command, inputs []string) error {
	started := time.Now()
	if err := t.findFolders(inputs); err != nil {
		return err
	}
	typed := slices.IndexFunc(vocabularyFlags, t.flags.Changed) // a --config file may hold them for prepare
	if err := applyConfig(t.flags, t.config); err != nil {
		return err
	}
	if t.output == "" || (len(inputs) == 0 && t.data.options.Source == "" && t.data.options.Target == "") {
		return errors.New("usage: " + command.UseLine())
	}
	if t.finetunes || t.flags.Changed("init") {
		if err := t.openPretrained(); err != nil {
			return err
		}
		defer t.pretrained.Close()
	}
	if err := t.data.refuseIfMonolingual(vocabularyFlags...); err != nil {
		return err
	}
	if typed >= 0 && !t.finetunes && (t.pretrained != nil || t.distillation != nil) {
		return fmt.Errorf("the model brings its vocabularies, so --%s would do nothing: leave it out", vocabularyFlags[typed])
	}
	if unused := t.preparingFlags(); t.folders != nil && len(unused) > 0 {
		notice(fmt.Sprintf("%s is already prepared, so these keys of %s do nothing here: %s", inputs[0], t.config, strings.Join(unused, ", ")))
	}
	if err := t.configure(); err != nil {
		return err
	}
	if t.files != nil {
		if err := t.files.weigh(t.data.options); err != nil {
			return err
		}
		inputs = t.files.paths
	}
	if err := t.metrics.listen(); err != nil {
		return err
	}
	defer t.metrics.close()
	t.metrics.serveTraining(t.cluster.file, t.output)
	defer run.RemoveIfUnused(t.output)()
	if err := run.KeepPrivate(t.output, t.origins(inputs)...); err != nil {
		return err
	}
	ctx, release := untilSignal()
	defer release()
	if t.distillation != nil {
		if err := t.distillation.makePairs(ctx, inputs, started); err != nil {
			return signalOr(ctx, err, "no step was taken")
		}
	}
	return signalOr(ctx, t.train(ctx, inputs, started), "no step was taken")
}

func (t *training) settingsPath() string { return filepath.Join(t.output, run.SettingsFile) }

// origins returns the files and folders that the run is made from.
func (t *training) origins(inputs []string) []string {
	paths := slices.Concat(inputs, t.data.options.Paths(), []string{t.data.vocabFrom, t.pretrainedPath})
	for _, folder := range t.folders {
		paths = append(paths, folder.Dir)
	}
	return paths
}

// configure fills in the settings that need no data.
func (t *training) configure() (err error) {
	if t.flags.Changed("time") && t.timeLimit <= 0 {
		return fmt.Errorf("time is %s but must be above 0", t.timeLimit)
	}
	if dir, err := filepath.Abs(t.output); err != nil {
		return err
	} else if !utf8.ValidString(dir) {
		return fmt.Errorf("the path %q is not UTF-8: give -o another folder", dir)
	}
	if err := t.checkClusterFlags(); err != nil {
		return err
	}
	if exists(t.settingsPath()) {
		if t.stored, err = settings.ReadStored(t.settingsPath()); err != nil {
			return err
		}
		if err := t.stored.Resume(t.flags); err != nil {
			return err
		}
	} else if steps, _ := run.CheckpointSteps(t.output); len(steps) > 0 {
		return fmt.Errorf("%s has checkpoints but no %s: put that file back, or give -o a new folder", t.output, run.SettingsFile)
	} else if t.distillation == nil && distill.Exists(distill.Dir(t.output)) {
		return fmt.Errorf("%s holds an unfinished distillation: resume it with chorus distill, or give -o a new folder", t.output)
	}
	if distill.Exists(t.output) {
		return fmt.Errorf("%s holds the translating of chorus distill: give -o another folder", t.output)
	}
	if t.pretrained != nil {
		err = t.adopt()
	} else if t.stored == nil && t.settings.Finetunes() {
		err = errors.New("those settings are a fine-tuning's: use chorus finetune")
	} else if t.stored == nil && t.settings.Init != "" {
		err = errors.New("those settings are of a run that began from a model: give it with --init")
	} else if t.distillation != nil {
		err = t.distillation.adoptTeacher()
	} else {
		err = settings.ApplyPreset(t.flags, t.settings.Preset)
	}
	if err != nil {
		return err
	}
	return t.settings.Check(t.flags)
}

// conclude says how the run ended.
func (t *training) conclude(ctx context.Context, lastStep int64, finished *messages.Finished) error {
	const resume = "the run is saved, and the same command resumes it"
	var ending string
	switch finished.Reason {
	case messages.Finished_REASON_COMPLETE:
		ending = "finished; a larger --steps or --epochs goes on"
	case messages.Finished_REASON_NO_IMPROVEMENT:
		ending = fmt.Sprintf("finished early, after %d validations with no improvement; a larger --patience goes on", t.settings.Patience)
	case messages.Finished_REASON_OUT_OF_TIME:
		ending = "time is up; " + resume
	case messages.Finished_REASON_STOPPED:
		if ctx.Err() == nil {
			return stoppedError{errors.New("stopped on request: " + resume), exitUnfinished}
		}
		return stoppedBy(ctx, resume)
	default:
		return errors.New(finished.Error)
	}

	model, err := run.OpenModel(t.output)
	if err != nil {
		return err
	}
	defer model.Close()
	quality := fmt.Sprintf("greedy BLEU %.2f", model.Dev.BLEU)
	if model.LongestSource == 0 {
		quality = fmt.Sprintf("perplexity %.2f", model.Dev.Perplexity)
	}
	notice(fmt.Sprintf("the best model is that of step %d, with %s on the development set: %s", model.Step, quality, model.Dir))
	reportChange(model)
	if t.settings.Origin() != "" && model.Step == 0 {
		notice("fine-tuning has not improved on the pretrained model, so that is the result")
	}
	if model.Components < t.settings.Components {
		notice(fmt.Sprintf("it is still one model: the %d components begin once the run goes past its %d --shared-steps", t.settings.Components, t.settings.SharedSteps))
	}
	if finished.Reason == messages.Finished_REASON_OUT_OF_TIME && lastStep > 0 {
		return stoppedError{fmt.Errorf("time is up before step %d: %s", lastStep, resume), exitUnfinished}
	}
	notice(ending)
	return nil
}
