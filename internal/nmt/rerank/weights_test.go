package rerank

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWeightsGoByName(t *testing.T) {
	path, zhEn := filepath.Join(t.TempDir(), "weights.json"), Languages{"zh", "en"}
	must(t, SaveWeights(path, 0, zhEn, nil, []string{"Score", "S2T-L2R", "S2T-R2L"}, []float64{0.1, 1.0 / 3, -2}))
	stored, err := LoadWeights(path)
	must(t, err)
	names := []string{"Score", "S2T-R2L", "S2T-L2R"}
	if got, err := stored.For(Languages{"zh-CN", "en"}, nil, names); err != nil || !slices.Equal(got, []float64{0.1, -2, 1.0 / 3}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := stored.For(Languages{"en", "zh"}, nil, names); err == nil {
		t.Error("weights for the opposite direction were accepted")
	}
	for _, other := range [][]string{names[:2], {"Score", "S2T-L2R", "T2S-R2L"}, {"F0", "Score", "S2T-L2R", "S2T-R2L"}} {
		if _, err := stored.For(zhEn, nil, other); err == nil {
			t.Errorf("%v were accepted", other)
		}
	}
}

func TestEachModelKeepsItsWeightInAnyOrder(t *testing.T) {
	a, b, back := Model{SHA256: "a"}, Model{SHA256: "b"}, Model{SHA256: "a", Reverse: true}
	path, tuned := filepath.Join(t.TempDir(), "weights.json"), []Model{a, b, a, back}
	must(t, SaveWeights(path, 0, Languages{}, tuned, featureNames(nil, tuned), []float64{0, 0, 1, 2, 3, 4}))
	stored, err := LoadWeights(path)
	must(t, err)
	weigh := func(models ...Model) ([]float64, error) {
		return stored.For(Languages{}, models, featureNames(nil, models))
	}
	if got, err := weigh(b, a, a, back); err != nil || !slices.Equal(got[2:], []float64{2, 1, 3, 4}) {
		t.Errorf("swapped models get %v, %v", got, err)
	}
	for _, stranger := range []Model{{SHA256: "c"}, b, a} {
		if _, err := weigh(a, stranger, stranger, back); err == nil {
			t.Errorf("two of %s were accepted", stranger.SHA256)
		}
	}
	stored.Models = nil
	if got, err := weigh(b, a, a, back); err != nil || !slices.Equal(got[2:], []float64{1, 2, 3, 4}) {
		t.Errorf("a file that names no models gives %v, %v", got, err)
	}
}

func TestBadWeightsFiles(t *testing.T) {
	const start = `{"format": "chorus-rerank-weights", `
	path := filepath.Join(t.TempDir(), "weights.json")
	for _, c := range []struct {
		text, want  string
		replaceable bool
	}{
		{"", "no weights file", true},
		{"It rained.\n", "no weights file", false},
		{`{"version": 1}`, "no weights file", false},
		{start + `"version": 1, "weights": {"F0": `, "no weights file", true},
		{start + `"version": 1, "weights": {"F0": "1"}}`, "no weights file", true},
		{start + `"version": 2, "weights": []}`, "has version 2", true},
		{"\ufeff" + start + `"version": 1, "weights": {"F0": 1e300}}`, "the weight of F0", true},
	} {
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		if _, err := LoadWeights(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
		if err := CheckWeightsPath(path); (err == nil) != c.replaceable {
			t.Errorf("%q: checking it for tuning gives %v", c.text, err)
		}
	}
	for _, unwritable := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing", "weights.json")} {
		if CheckWeightsPath(unwritable) == nil {
			t.Errorf("%s was accepted", unwritable)
		}
	}
}
