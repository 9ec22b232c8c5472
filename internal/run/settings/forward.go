package settings

import (
	"github.com/spf13/pflag"

	"chorus/gpu"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/transformer"
)

// Flags is Draft.Flags.
func (s *Settings) Flags() *pflag.FlagSet { return bind(s) }

// Resolve is Draft.Resolve.
func (s *Settings) Resolve(flags *pflag.FlagSet, data *store.Data, devices []gpu.Info) (model *transformer.Model, reasons []string, err error) {
	*s, model, reasons, err = Draft{*s, flags}.Resolve(data, devices)
	return model, reasons, err
}

// Given is Draft.Values.
func Given(flags *pflag.FlagSet) Values {
	values := Values{}
	for _, f := range declared {
		if flags.Changed(f.key()) {
			values[f.key()] = flags.Lookup(f.key()).Value.String()
		}
	}
	return values
}

func through(flags *pflag.FlagSet, first Values, change func(*Draft) error) error {
	d := NewDraft()
	if err := first.Apply(d.Flags); err != nil {
		return err
	}
	if err := change(d); err != nil {
		return err
	}
	return d.Values().Apply(flags)
}

// ApplyPreset is Draft.ApplyPreset.
func ApplyPreset(flags *pflag.FlagSet, name string) error {
	return through(flags, Given(flags), func(d *Draft) error { d.Preset = name; return d.ApplyPreset() })
}

// ApplyStudent is Draft.ApplyStudent.
func ApplyStudent(flags *pflag.FlagSet, teacher transformer.Shape) error {
	return through(flags, Given(flags), func(d *Draft) error { return d.ApplyStudent(teacher) })
}

// ResumeStudent is Draft.Resume.
func ResumeStudent(flags *pflag.FlagSet, run string, given Values) error {
	return through(flags, Given(flags), func(d *Draft) error { return d.Resume(run, given) })
}
