// Package translator turns text into text with a stored model. It cuts lines that
// are longer than the model has learnt from, searches, and joins the results.
package translator

import (
	"fmt"
	"runtime"

	"chorus/gpu"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/gate"
	"chorus/internal/nmt/transformer"
	"chorus/internal/run"
)

// AllComponents asks Load for the whole mixture.
const AllComponents = -1

// A Translator is a model on a device. It does one thing at a time.
type Translator struct {
	device  gpu.Device
	runner  *transformer.Runner
	weights []gpu.Tensor
	gate    *gate.Gate  // nil for equal priors
	top     int         // components used for a sentence
	lm      *Translator // nil for none

	source, target side
	longestSource  int
	spaced         bool // whether the target language has spaces between sentences
}

// Load copies one component of a model, or AllComponents, onto a device. The
// model may be closed afterwards.
func Load(model *run.Model, device gpu.Device, kind gpu.Kind, component int) (*Translator, error) {
	first, end := 0, model.Components
	if component != AllComponents {
		if component < 0 || component >= model.Components {
			return nil, fmt.Errorf("component is %d but must be from 0 to %d for this model", component, model.Components-1)
		}
		first, end = component, component+1
	}
	t := newTranslator(model.Transformer, model.Vocabularies, model.LongestSource, device, kind)
	if t.top = end - first; t.top > 1 {
		t.gate = model.Gate
	}
	for z := first; z < end; z++ {
		weights, err := model.Read(z, run.Weights)
		if err == nil {
			err = t.addComponent(weights)
		}
		if err != nil {
			t.Close()
			return nil, err
		}
	}
	runtime.GC() // or a search's garbage would take as many fresh pages as the weights just read
	return t, nil
}

func newTranslator(model *transformer.Model, vocabularies vocab.Pair, longestSource int, device gpu.Device, kind gpu.Kind) *Translator {
	return &Translator{
		device:        device,
		runner:        transformer.NewRunner(model, device, kind, model.MicroBatchTokens(device.Info(), kind)),
		source:        newSide(vocabularies.Source),
		target:        newSide(vocabularies.Target),
		longestSource: min(longestSource, transformer.MaxTokens-1),
		spaced:        vocab.WrittenWithSpaces(vocabularies.To),
	}
}

func (t *Translator) addComponent(weights []float32) error {
	tensor, err := gpu.NewVector(t.device, len(weights))
	if err != nil {
		return err
	}
	t.device.Copy(tensor, gpu.Floats(weights))
	t.weights = append(t.weights, tensor)
	return t.runner.Freeze(tensor)
}

// Components returns the number of components that were loaded.
func (t *Translator) Components() int { return len(t.weights) }

// Only returns a view that uses the z-th loaded component alone. It shares
// everything with t, and must not be closed.
func (t *Translator) Only(z int) *Translator {
	view := *t
	view.weights, view.gate, view.top = t.weights[z:z+1], nil, 1
	return &view
}

// Close frees the translator's memory on the device.
func (t *Translator) Close() {
	if t.lm != nil {
		t.lm.Close()
	}
	t.runner.Close()
	for _, weights := range t.weights {
		t.device.Free(weights.Buffer)
	}
	t.weights = nil
}

// A side is the vocabulary of one language.
type side struct {
	*vocab.Vocabulary
	longestPiece int // at least the bytes of any token's text
}

func newSide(vocabulary *vocab.Vocabulary) side {
	s := side{Vocabulary: vocabulary}
	for id := range int32(vocabulary.Size()) {
		s.longestPiece = max(s.longestPiece, len(vocabulary.Piece(id)))
	}
	return s
}

// encode returns the tokens of a text that has at most limit. A far longer text
// costs it no time, unless the vocabulary can shrink any length to one token.
func (s side) encode(text string, limit int) (tokens []int32, fits bool) {
	if s.Lossless() && len(text) > limit*s.longestPiece {
		return nil, false
	}
	tokens = s.Encode(text)
	return tokens, len(tokens) <= limit
}
