package settings

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// A preset is a model size with the defaults that suit it.
type preset struct {
	values         Values
	components     int
	maxSharedSteps int64
	// tokensPerWeight is how many target tokens feed one weight of a component. Only tiny's
	// has been measured, in docs/results.md.
	tokensPerWeight float64
}

var presets = map[string]preset{
	"tiny": {Values{
		"encoder-layers": "2", "decoder-layers": "2", "width": "128", "heads": "4", "inner": "512", "norm": "pre",
		"source-vocab": "10000", "target-vocab": "4000", "batch": "128", "learning-rate": "0.003", "warmup": "300",
	}, 2, 5000, 0.5},
	"small": {Values{
		"encoder-layers": "6", "decoder-layers": "6", "width": "512", "heads": "8", "inner": "512", "norm": "post",
		"source-vocab": "10000", "target-vocab": "40000", "batch-tokens": "8000", "learning-rate": "0.0007", "warmup": "4000",
	}, 4, 20000, 20},
	"base": {Values{
		"encoder-layers": "6", "decoder-layers": "6", "width": "512", "heads": "8", "inner": "2048", "norm": "post",
		"source-vocab": "10000", "target-vocab": "40000", "batch-tokens": "25000", "learning-rate": "0.0007", "warmup": "4000",
	}, 4, 20000, 20},
	"paper": {Values{
		"encoder-layers": "6", "decoder-layers": "6", "width": "1024", "heads": "16", "inner": "2048", "norm": "post",
		"source-vocab": "10000", "target-vocab": "40000", "batch-tokens": "1000000", "learning-rate": "0.0007", "warmup": "4000",
	}, 10, 20000, 20},
}

// ApplyPreset gives a preset's values to the flags that have none yet.
func ApplyPreset(flags *pflag.FlagSet, name string) error {
	chosen, known := presets[strings.ToLower(name)]
	if !known {
		return fmt.Errorf("preset is %q but must be tiny, small, base or paper", name)
	}
	return chosen.values.Apply(flags)
}
