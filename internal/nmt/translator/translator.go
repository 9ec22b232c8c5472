// Package translator turns text into text with a stored model. It cuts lines into
// sentences, copies those that have no words, searches for the rest, and joins the results.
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
	*Segmenter
	device  gpu.Device
	runner  *transformer.Runner
	weights []gpu.Tensor
	gate    *gate.Gate  // nil for equal priors
	top     int         // components used for a sentence
	lm      *Translator // nil for none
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
		Segmenter: NewSegmenter(vocabularies, longestSource),
		device:    device,
		runner:    transformer.NewRunner(model, device, kind, model.MicroBatchTokens(device.Info(), kind)),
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
