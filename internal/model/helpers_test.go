package model

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"chorus/internal/corpus/vocab"
	"chorus/internal/disk"
	"chorus/internal/nmt/transformer"
)

// must is for steps that set a test up.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var testVocabularies = sync.OnceValue(func() vocab.Pair {
	return vocab.Pair{
		From: "zh", To: "en",
		Source: must(vocab.Train(context.Background(), vocab.Characters, []string{"你好"}, 300)),
		Target: must(vocab.Train(context.Background(), vocab.BPE, []string{"hello hello"}, 300)),
	}
})

func describe(step int64) Description {
	pair := testVocabularies()
	return Description{
		Shape: transformer.Shape{
			EncoderLayers: 1, DecoderLayers: 1, Width: 4, Heads: 2, Inner: 6, Norm: transformer.PreNorm,
			Activation: transformer.ReLU, SourceVocab: pair.Source.Size(), TargetVocab: pair.Target.Size(),
		},
		Vocabularies: pair, Components: 2, Strategy: "dynamic", LongestSource: 17, Step: step, Mix: "posterior",
	}
}

var testStructure = sync.OnceValue(func() *transformer.Model { return must(transformer.New(describe(0).Shape)) })

// testSlots are not in the order of the alphabet.
var testSlots = []string{"velocity", "mean"}

var vectorNames = append([]string{Weights}, testSlots...)

// vectorOf differs with the step, the component and the part.
func vectorOf(step int64, component int, part string) []float32 {
	return testStructure().Initial(uint64(step), 3*component+slices.Index(vectorNames, part))
}

// vectors share one buffer.
func vectors(step int64) Source {
	buffer := make([]float32, testStructure().Size)
	return func(component int, part string) (Vector, error) {
		copy(buffer, vectorOf(step, component, part))
		return Flat(buffer), nil
	}
}

// wantWhole checks every vector of a model against its step, and closes it.
func wantWhole(t *testing.T, m *Model, steps ...int64) {
	t.Helper()
	defer m.Close()
	if len(steps) > 0 && !slices.Contains(steps, m.Step) {
		t.Errorf("%s holds step %d, want one of %v", m.Dir, m.Step, steps)
	}
	for component := range 2 {
		for _, part := range append([]string{Weights}, m.Slots...) {
			got, err := m.Read(component, part)
			if err != nil || !slices.Equal(got, vectorOf(m.Step, component, part)) {
				t.Errorf("%s: wrong %s of component %d (error: %v)", m.Dir, part, component, err)
			}
		}
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q lacks %q", err, word)
		}
	}
}

func edit(path string, change func([]byte) []byte) {
	check(os.WriteFile(path, change(must(os.ReadFile(path))), 0o666))
}

func flipLast(text []byte) []byte {
	text[len(text)-1] ^= 1
	return text
}

// forge changes a manifest and gives it a true checksum.
func forge(dir string, change func(*manifest)) {
	edit(filepath.Join(dir, manifestFile), func(text []byte) []byte {
		m := must(parseManifest("", text))
		change(&m)
		return must(m.marshal())
	})
}

// write returns a new folder with a model, or with a checkpoint if training is not nil.
func write(t *testing.T, d Description, training *Training) string {
	dir := t.TempDir()
	check(Write(disk.System, dir, d, training, vectors(d.Step)))
	return dir
}

func newModel(t *testing.T) string { return write(t, describe(1), nil) }

func newCheckpoint(t *testing.T, d Description) string {
	return write(t, d, &Training{Slots: testSlots})
}
