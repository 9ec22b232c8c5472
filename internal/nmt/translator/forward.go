package translator

import "chorus/gpu"

// Load is New.
func Load(m interface{ Mixture() Mixture }, device gpu.Device, kind gpu.Kind, component int) (*Translator, error) {
	return New(m.Mixture(), device, kind, component)
}
