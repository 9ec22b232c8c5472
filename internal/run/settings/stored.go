package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"chorus/internal/corpus/store"
	"chorus/internal/nmt/transformer"
)

// The keys of run.yaml that are no settings, and the version of that file.
const (
	versionKey = "version"
	dataKey    = "data-fingerprint"
	version    = "1"
)

// Stored is a run's run.yaml.
type Stored struct {
	path     string
	values   Values
	settings *pflag.FlagSet
	bound    *Settings
}

// ReadStored reads the run.yaml at path.
func ReadStored(path string) (*Stored, error) {
	bound := new(Settings)
	flags := bound.Flags()
	values, err := ReadFile(path, flags)
	if err != nil {
		return nil, err
	}
	if values[versionKey] == "" {
		return nil, fmt.Errorf("%s was not written by chorus, which would replace it: give -o another folder", path)
	}
	if err := values.Apply(flags); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Stored{path, values, flags, bound}, nil
}

// Settings returns the run's settings and model, given its data, which it turns the run's way.
func (s *Stored) Settings(data *store.Data) (Settings, *transformer.Model, error) {
	if s.Fingerprint() != data.Fingerprint {
		return Settings{}, nil, fmt.Errorf("the run of %s was started on other data", s.path)
	}
	model, err := s.bound.model(data)
	return *s.bound, model, err
}

// Values returns the stored settings.
func (s *Stored) Values() Values {
	values := Values{}
	s.settings.Visit(func(flag *pflag.Flag) { values[flag.Name] = flag.Value.String() })
	return values
}

// Fingerprint identifies the data that the run trains on.
func (s *Stored) Fingerprint() string { return s.values[dataKey] }

// Resume gives the stored values to the flags that have none yet, and refuses
// values that would make the run another one.
func (s *Stored) Resume(flags *pflag.FlagSet) error {
	var conflicts []string
	s.settings.VisitAll(func(stored *pflag.Flag) {
		given := flags.Lookup(stored.Name)
		if given.Changed && !slices.Contains(changeable, stored.Name) && !strings.EqualFold(given.Value.String(), stored.Value.String()) {
			conflicts = append(conflicts, fmt.Sprintf("%s %s, not %s", stored.Name, cmp.Or(stored.Value.String(), "unset"), given.Value))
		}
	})
	if len(conflicts) > 0 {
		return fmt.Errorf("the run of %s has %s: resume it with the same model and settings, or give -o a new folder", s.path, strings.Join(conflicts, "; "))
	}
	return s.values.Apply(flags)
}

// Marshal returns run.yaml for resolved settings and their data's fingerprint.
func Marshal(resolved Settings, fingerprint string) []byte {
	var bound Settings
	flags := bound.Flags()
	bound = resolved

	unused := map[string]bool{
		twoTablesFlag: !resolved.TwoTables, replayFlag: !resolved.Finetunes(),
		replayWeightFlag: !resolved.Replays(), replayDevFlag: !resolved.Replays(), startShareFlag: resolved.StartShare == 0,
	}
	text := fmt.Appendf(nil, "%s: %s\n%s: %q\n", versionKey, version, dataKey, fingerprint)
	flags.VisitAll(func(flag *pflag.Flag) {
		if unused[flag.Name] || (slices.Contains(ofBLEU, flag.Name) && resolved.Objective != BLEU) {
			return
		}
		if _, optional := alternatives[flag.Name]; flag.Value.String() != "" && (!optional || flag.Value.String() != "0") {
			text = fmt.Appendf(text, "%s: %s\n", flag.Name, flag.Value) // numbers and known words need no quotes
		}
	})
	return text
}
