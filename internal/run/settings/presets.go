package settings

import (
	"fmt"
	"strings"

	"chorus/internal/nmt/transformer"
)

// A preset is a model size with the defaults that suit it.
type preset struct {
	Settings
	maxComponents  int
	maxSharedSteps int64
	// tokensPerWeight is how many target tokens feed one weight of a component. Only tiny's
	// has been measured, in docs/design/results.md.
	tokensPerWeight float64
}

var presets = map[string]preset{
	"tiny":  {Settings{Shape: shape(2, 128, 4, 512, transformer.PreNorm, 4000), Batch: 128, LearningRate: 0.003, Warmup: 300}, 2, 5000, 0.5},
	"small": {Settings{Shape: shape(6, 512, 8, 512, transformer.PostNorm, 40000), BatchTokens: 8000, LearningRate: 0.0007, Warmup: 4000}, 4, 20000, 20},
	"base":  {Settings{Shape: shape(6, 512, 8, 2048, transformer.PostNorm, 40000), BatchTokens: 25000, LearningRate: 0.0007, Warmup: 4000}, 4, 20000, 20},
	"paper": {Settings{Shape: shape(6, 1024, 16, 2048, transformer.PostNorm, 40000), BatchTokens: 1e6, LearningRate: 0.0007, Warmup: 4000}, 10, 20000, 20},
}

func shape(layers, width, heads, inner int, norm string, targetVocab int) transformer.Shape {
	return transformer.Shape{
		EncoderLayers: layers, DecoderLayers: layers, Width: width, Heads: heads, Inner: inner, Norm: norm,
		SourceVocab: 10000, TargetVocab: targetVocab,
	}
}

// ApplyPreset gives the preset's values to the settings that are still open.
func (d *Draft) ApplyPreset() error {
	chosen, known := presets[strings.ToLower(d.Preset)]
	if !known {
		return fmt.Errorf("preset is %q but must be tiny, small, base or paper", d.Preset)
	}
	d.Fill(chosen.Settings)
	d.Shape.SourceVocab, d.Shape.TargetVocab = chosen.Shape.SourceVocab, chosen.Shape.TargetVocab
	return nil
}

// ApplyStudent gives the settings that are still open those of a teacher's student: one
// post-norm model. With no preset it has the teacher's size, and the preset that suits that.
func (d *Draft) ApplyStudent(teacher transformer.Shape) error {
	var student Settings
	if !d.Given(&d.Strategy) {
		student.Components = 1
	}
	if !d.Given(&d.Preset) {
		student.Preset, student.Shape = presetFor(teacher), teacher
	}
	student.Shape.Norm, student.Shape.RightToLeft = transformer.PostNorm, false
	d.Fill(student)
	return d.ApplyPreset()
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
