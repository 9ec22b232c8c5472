package settings

import (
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
