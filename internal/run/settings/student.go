package settings

import (
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"chorus/internal/nmt/transformer"
)

// ApplyStudent gives the flags that have no value yet those of a teacher's student: one
// post-norm model. With no preset it has the teacher's size, and the preset that suits that.
func ApplyStudent(flags *pflag.FlagSet, teacher transformer.Shape) error {
	values := Values{"norm": transformer.PostNorm}
	if !flags.Changed("strategy") {
		values["components"] = "1"
	}
	if !flags.Changed("preset") {
		values["encoder-layers"], values["decoder-layers"] = strconv.Itoa(teacher.EncoderLayers), strconv.Itoa(teacher.DecoderLayers)
		values["width"], values["heads"], values["inner"] = strconv.Itoa(teacher.Width), strconv.Itoa(teacher.Heads), strconv.Itoa(teacher.Inner)
		values["activation"], values["preset"] = teacher.Activation, presetFor(teacher)
	}
	if err := values.Apply(flags); err != nil {
		return err
	}
	return ApplyPreset(flags, flags.Lookup("preset").Value.String())
}

// Given returns the settings among the flags that have a value so far.
func Given(flags *pflag.FlagSet) Values {
	values := Values{}
	new(Settings).Flags().VisitAll(func(setting *pflag.Flag) {
		if flag := flags.Lookup(setting.Name); flag.Changed {
			values[flag.Name] = flag.Value.String()
		}
	})
	return values
}

// ResumeStudent is Stored.Resume for a run that has no run.yaml yet, but what Given returned at its start.
func ResumeStudent(flags *pflag.FlagSet, run string, given Values) error {
	stored := Stored{path: run, values: given, settings: new(Settings).Flags()}
	if err := given.Apply(stored.settings); err != nil {
		return fmt.Errorf("the student's settings in %s are damaged: %w", run, err)
	}
	return stored.Resume(flags)
}

// presetFor never chooses paper, whose batch needs a large cluster.
func presetFor(s transformer.Shape) string {
	switch {
	case s.Width <= 128 && s.EncoderLayers+s.DecoderLayers <= 4:
		return "tiny"
	case s.Width <= 512 && s.Inner <= 1024:
		return "small"
	default:
		return "base"
	}
}
