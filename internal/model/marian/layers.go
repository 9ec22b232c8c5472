package marian

import (
	"fmt"
	"strings"

	"chorus/internal/nmt/transformer"
)

// The tensors outside the layers. Like all names here, they lack the prefix "model.".
const (
	sharedTable = "shared.weight"
	sourceTable = "encoder.embed_tokens.weight"
	targetTable = "decoder.embed_tokens.weight"
	outputTable = "lm_head.weight"
	outputBias  = "final_logits_bias"

	modelPrefix = "model."
)

var positionTables = []string{"encoder.embed_positions.weight", "decoder.embed_positions.weight"}

// bannedBias gives a token no probability. It is finite in float16, to which servers convert.
const bannedBias = -1e4

// A strip is the columns of one of Chorus's parameters that make one tensor of a MarianMT layer.
// PyTorch stores a matrix as [outputs, inputs], which is the transpose of ours.
type strip struct {
	name        string
	parameter   transformer.Parameter
	first, cols int
}

func (s strip) shape() []int {
	if !strings.HasSuffix(s.parameter.Name, ".weight") {
		return []int{s.cols}
	}
	return []int{s.cols, s.parameter.Rows}
}

// pair calls visit with each value's place in the tensor and in the flat vector.
func (s strip) pair(visit func(theirs, ours int)) {
	p := s.parameter
	for row := range p.Rows {
		for col := range s.cols {
			visit(col*p.Rows+row, p.Offset+row*p.Cols+s.first+col)
		}
	}
}

type parameters map[string]transformer.Parameter

func parametersOf(model *transformer.Model) parameters {
	byName := parameters{}
	for _, p := range model.Parameters {
		byName[p.Name] = p
	}
	return byName
}

// stripsOf lists every tensor of the layers, and the final norms of a pre-norm model.
func stripsOf(model *transformer.Model) (strips []strip) {
	byName, shape := parametersOf(model), model.Shape
	add := func(theirs, ours string, index, of int) {
		p := byName[ours]
		strips = append(strips, strip{theirs, p, index * p.Cols / of, p.Cols / of})
	}
	linear := func(theirs, ours string, index, of int) {
		add(theirs+".weight", ours+".weight", index, of)
		add(theirs+".bias", ours+".bias", index, of)
	}
	affine := func(theirs, ours string) {
		add(theirs+".weight", ours+".norm.gain", 0, 1)
		add(theirs+".bias", ours+".norm.bias", 0, 1)
	}
	norms := sublayerNorms(model)
	norm := func(theirs, ours string) { affine(theirs+"_layer_norm", norms[ours]) }
	layer := func(stack string, n int) (theirs, ours string) {
		theirs, ours = fmt.Sprintf("%s.layers.%d.", stack, n), fmt.Sprintf("%s.%d.", stack, n)
		for i, projection := range []string{"q_proj", "k_proj", "v_proj"} {
			linear(theirs+"self_attn."+projection, ours+"self.query_key_value", i, 3)
		}
		linear(theirs+"self_attn.out_proj", ours+"self.join", 0, 1)
		norm(theirs+"self_attn", ours+"self")
		linear(theirs+"fc1", ours+"feed.up", 0, 1)
		linear(theirs+"fc2", ours+"feed.down", 0, 1)
		norm(theirs+"final", ours+"feed")
		return theirs, ours
	}
	for n := range shape.EncoderLayers {
		layer("encoder", n)
	}
	for n := range shape.DecoderLayers {
		theirs, ours := layer("decoder", n)
		linear(theirs+"encoder_attn.q_proj", ours+"cross.query", 0, 1)
		linear(theirs+"encoder_attn.k_proj", "memory", 2*n, 2*shape.DecoderLayers)
		linear(theirs+"encoder_attn.v_proj", "memory", 2*n+1, 2*shape.DecoderLayers)
		linear(theirs+"encoder_attn.out_proj", ours+"cross.join", 0, 1)
		norm(theirs+"encoder_attn", ours+"cross")
	}
	if shape.Norm == transformer.PreNorm {
		affine("encoder.layer_norm", fmt.Sprintf("encoder.%d.feed", shape.EncoderLayers-1))
		affine("decoder.layer_norm", fmt.Sprintf("decoder.%d.feed", shape.DecoderLayers-1))
	}
	return strips
}

// sublayerNorms names the norm that transformers keeps with each sublayer. Chorus names a norm after
// the sublayer that it follows, so with pre-norm that is the previous one.
func sublayerNorms(model *transformer.Model) map[string]string {
	norms, previous := map[string]string{}, ""
	for _, p := range model.Parameters {
		if name, ok := strings.CutSuffix(p.Name, ".norm.gain"); ok {
			norms[name] = name
			if model.Shape.Norm == transformer.PreNorm {
				norms[name], previous = previous, name
			}
		}
	}
	return norms
}
