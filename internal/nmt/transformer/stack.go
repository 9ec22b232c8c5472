package transformer

import (
	"slices"

	"chorus/gpu"
)

// A sublayer maps in [T, D] to out [T, D].
type sublayer interface {
	forward(p *pass, t *tokens, in, out gpu.Tensor) backward
	// lastBias is that of the layer which writes out.
	lastBias() Parameter
}

// A stack is the encoder or the decoder: [T, D] → [T, D]. Each sublayer is
// followed by a sum and a norm, and the next sublayer reads the norm's output.
// With post-norm the residual path goes through the norm as well. With pre-norm
// it goes around, and one more norm stands before the first sublayer.
type stack struct {
	preNorm bool
	first   norm
	blocks  []block
}

type block struct {
	sublayer sublayer
	norm     norm
}

func (m *Model) newStack(name string) stack {
	if m.Shape.Norm == PreNorm {
		return stack{preNorm: true, first: m.newNorm(name)}
	}
	return stack{}
}

func (m *Model) addBlock(s *stack, name string, layer int, newSublayer func(name string, layer int) sublayer) {
	s.blocks = append(s.blocks, block{newSublayer(name, layer), m.newNorm(name)})
}

// blockTrace is what a block's forward pass leaves.
type blockTrace struct {
	sum, normed      gpu.Tensor
	sublayerBackward backward
	normBackward     func(gpu.AddNormGrad)
}

func (s stack) forward(p *pass, t *tokens, in gpu.Tensor) (out gpu.Tensor, backward func(dOut gpu.Tensor) (dIn gpu.Tensor)) {
	residual, normed := in, in
	var firstBackward func(gpu.AddNormGrad)
	if s.preNorm {
		normed = p.like(in)
		firstBackward = s.first.forward(p, t, in, gpu.Tensor{}, normed)
	}

	traces := make([]blockTrace, len(s.blocks))
	for i, b := range s.blocks {
		trace := &traces[i]
		if p.training() || i < 2 {
			trace.sum, trace.normed = p.like(in), p.like(in)
		} else { // nothing reads the block before last any more
			trace.sum, trace.normed = traces[i-2].sum, traces[i-2].normed
		}
		mark := p.arena.Mark()
		trace.sublayerBackward = b.sublayer.forward(p, t, normed, trace.sum)
		trace.normBackward = b.norm.forward(p, t, residual, trace.sum, trace.normed)
		if !p.training() {
			p.arena.Release(mark)
		}
		residual, normed = trace.normed, trace.normed
		if s.preNorm {
			residual = trace.sum
		}
	}

	return normed, func(dNormed gpu.Tensor) gpu.Tensor {
		grad, mode := gpu.AddNormGrad{Out: dNormed, Residual: dNormed, Branch: p.like(in)}, accumulate
		if s.preNorm {
			grad.Residual, mode = p.like(in), overwrite
		}
		for i, trace := range slices.Backward(traces) {
			mark := p.arena.Mark()
			grad.BranchBias = s.blocks[i].sublayer.lastBias().in(p.gradient)
			trace.normBackward(grad)
			trace.sublayerBackward(grad.Branch, dNormed, mode)
			p.arena.Release(mark)
			if s.preNorm {
				grad.Sum = grad.Residual
			}
		}
		if s.preNorm {
			firstBackward(gpu.AddNormGrad{Out: dNormed, Sum: grad.Sum, Residual: grad.Residual})
		}
		return grad.Residual
	}
}
