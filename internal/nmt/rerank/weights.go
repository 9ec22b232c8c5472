package rerank

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"chorus/internal/corpus/language"
	"chorus/internal/disk"
	"chorus/internal/private"
)

const (
	weightsFormat   = "chorus-rerank-weights"
	weightsVersion  = 1
	maxWeightsBytes = 1 << 20
)

// Languages are those of the sources and of their translations. They are empty
// where no model tells them.
type Languages struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Same disregards regions and scripts.
func (l Languages) Same(other Languages) bool {
	return language.Same(l.From, other.From) && language.Same(l.To, other.To)
}

func (l Languages) String() string { return l.From + " to " + l.To }

// Weights are the contents of a weights file.
type Weights struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Languages
	ByName map[string]float64 `json:"weights"`
	// Models has the SHA256 of the model that gave each feature. Without it, models go by their order.
	Models map[string]string `json:"models,omitempty"`
}

// SaveWeights replaces path whole, or leaves it as it was.
func SaveWeights(path string, denied private.Denied, languages Languages, models []Model, names []string, values []float64) error {
	w := Weights{weightsFormat, weightsVersion, languages, map[string]float64{}, map[string]string{}}
	for i, name := range names[len(names)-len(models):] {
		w.Models[name] = models[i].SHA256
	}
	for i, name := range names {
		w.ByName[name] = values[i]
	}
	if err := disk.WriteOutput(path, denied, disk.JSON(w)); err != nil {
		return fmt.Errorf("cannot write the weights: %w", err)
	}
	return nil
}

// CheckWeightsPath reports what would keep SaveWeights from writing to path, or
// that it would replace something other than weights. It changes nothing.
func CheckWeightsPath(path string) error {
	if info, err := os.Stat(path); err == nil {
		replaceable := info.Mode().IsRegular()
		if replaceable && info.Size() > 0 {
			text, err := disk.ReadStart(path, maxWeightsBytes)
			replaceable = err == nil && bytes.Contains(text, []byte(`"`+weightsFormat+`"`))
		}
		if !replaceable {
			return fmt.Errorf("%s is there already and is no weights file: give --weights another name", path)
		}
	}
	if err := unix.Access(filepath.Dir(path)+"/", unix.W_OK); err != nil {
		return fmt.Errorf("cannot write the weights: %s: %w", filepath.Dir(path), err)
	}
	return nil
}

// LoadWeights reads what SaveWeights wrote, or a user's edit of that.
func LoadWeights(path string) (w Weights, err error) {
	text, err := disk.ReadStart(path, maxWeightsBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return w, fmt.Errorf("there are no weights at %s: make them on a development set, with --tune REF", path)
	} else if err != nil {
		return w, err
	}
	err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &w)
	switch {
	case w.Format == weightsFormat && w.Version != weightsVersion:
		return w, fmt.Errorf("%s has version %d, but this chorus reads version %d: tune the weights again", path, w.Version, weightsVersion)
	case err != nil:
		return w, fmt.Errorf("%s is no weights file (%w): name one that --tune wrote", path, err)
	case w.Format != weightsFormat:
		return w, fmt.Errorf("%s is no weights file: name one that --tune wrote", path)
	}
	for _, name := range slices.Sorted(maps.Keys(w.ByName)) {
		if !inRange(w.ByName[name]) {
			return w, fmt.Errorf("%s: the weight of %s is %g but must be within ±%g", path, name, w.ByName[name], maxValue)
		}
	}
	return w, nil
}

// For returns the weights in the order of names, which must be just the features
// that they were tuned for. It first reorders the last names, which are the models',
// so that each model has the name that it had in tuning.
func (w Weights) For(languages Languages, models []Model, names []string) ([]float64, error) {
	tuned, given := slices.Sorted(maps.Keys(w.ByName)), slices.Sorted(slices.Values(names))
	if !slices.Equal(tuned, given) {
		return nil, fmt.Errorf("the weights are for the features %s, but this list and these models give %s: "+
			"use the same kind of list and of models as in tuning, or tune again", listed(tuned), listed(given))
	}
	if w.From != "" && languages.From != "" && !w.Same(languages) {
		return nil, fmt.Errorf("the weights are for %s, but these models rerank %s: "+
			"give each model the flag that it had in tuning, or tune again", w.Languages, languages)
	}
	for i, model := range models {
		free := names[len(names)-len(models)+i:]
		own := slices.IndexFunc(free, func(name string) bool {
			return w.Models == nil || strings.HasPrefix(name, model.name()) && w.Models[name] == model.SHA256
		})
		if own < 0 {
			return nil, fmt.Errorf("the weights were tuned with another %s model than %s: give the same models as in tuning, or tune again", model.name(), model.Path)
		}
		free[0], free[own] = free[own], free[0]
	}
	values := make([]float64, len(names))
	for i, name := range names {
		values[i] = w.ByName[name]
	}
	return values, nil
}
