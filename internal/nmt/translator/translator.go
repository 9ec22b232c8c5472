// Package translator turns text into text with a model. It cuts lines into
// sentences, copies those that have no words, searches for the rest, and joins the results.
package translator

import (
	"cmp"
	"fmt"
	"runtime"

	"chorus/gpu"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/gate"
	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
)

// AllComponents asks New for the whole mixture.
const AllComponents = -1

// A Mixture is a trained model, wherever its weights are.
type Mixture struct {
	*transformer.Model
	Vocabularies  vocab.Pair
	LongestSource int
	Components    int
	Gate          *gate.Gate // nil for none
	Mix           string     // empty for posterior
	Weights       func(component int) ([]float32, error)
}

// A Translator is a model on a device. It does one thing at a time.
type Translator struct {
	*Segmenter
	// Mix is the model's own choice of how its components are weighed.
	Mix mixture.Mix

	device  gpu.Device
	runner  *transformer.Runner
	weights []gpu.Tensor
	gate    *gate.Gate  // nil for equal priors
	top     int         // components used for a sentence
	lm      *Translator // nil for none
}

// New copies one component of a model, or AllComponents, onto a device.
func New(model Mixture, device gpu.Device, kind gpu.Kind, component int) (*Translator, error) {
	first, end := 0, model.Components
	if component != AllComponents {
		if component < 0 || component >= model.Components {
			return nil, fmt.Errorf("component is %d but must be from 0 to %d for this model", component, model.Components-1)
		}
		first, end = component, component+1
	}
	mix, err := mixture.ParseMix(cmp.Or(model.Mix, string(mixture.Posterior)))
	if err != nil {
		return nil, err
	}
	t := &Translator{
		Segmenter: NewSegmenter(model.Vocabularies, model.LongestSource), Mix: mix, device: device,
		runner: transformer.NewRunner(model.Model, device, kind, model.MicroBatchTokens(device.Info(), kind)),
	}
	if t.top = end - first; t.top > 1 {
		t.gate = model.Gate
	}
	for z := first; z < end; z++ {
		if err := t.addComponent(model, z); err != nil {
			t.Close()
			return nil, err
		}
	}
	runtime.GC() // or a search's garbage would take as many fresh pages as the weights just read
	return t, nil
}

func (t *Translator) addComponent(model Mixture, z int) error {
	weights, err := model.Weights(z)
	if err != nil {
		return err
	}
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
