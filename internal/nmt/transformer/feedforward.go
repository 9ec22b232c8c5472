package transformer

import "chorus/gpu"

// feedForward is Eq. 2 of Vaswani et al.: [T, D] → [T, inner] → [T, D].
type feedForward struct {
	up, down linear
}

func (m *Model) newFeedForward(name string, _ int) sublayer {
	width, inner := m.Shape.Width, m.Shape.Inner
	f := feedForward{m.newLinear(name+".up", width, inner, inner), m.newLastLinear(name+".down", inner)}
	f.up.activation = map[string]gpu.Activation{ReLU: gpu.ReLU, Swish: gpu.Swish}[m.Shape.Activation]
	return f
}

func (f feedForward) lastBias() Parameter { return f.down.bias }

func (f feedForward) forward(p *pass, _ *tokens, in, out gpu.Tensor) backward {
	hidden := p.take(in.Rows, f.up.weight.Cols)
	upBackward := f.up.forward(p, in, hidden)
	downBackward := f.down.forward(p, hidden, out)
	return func(dOut, dIn gpu.Tensor, mode writeMode) {
		dHidden := p.like(hidden)
		downBackward(dOut, dHidden, overwrite)
		upBackward(dHidden, dIn, mode)
	}
}
