package marian

import (
	"fmt"
	"math"
)

// A MarianMT stack reads c·E[id] + position, where c is √D or 1, and its decoder starts from some row s.
// Chorus reads √D·E'[id] + position, and starts from zero. With E' = (E - s)·c/√D every input, the first
// included, is short by the same vector c·s, which the biases of the first sublayer give back. The output
// layer is the same table: there s moves all the logits alike, which the softmax does not see, and the last
// norm takes the factor. So the function stays the same, and a model with c = √D and s = 0 keeps its bits.

// scale is c.
func (in *importer) scale() float64 {
	if in.Scaled {
		return math.Sqrt(float64(in.Width))
	}
	return 1
}

// shrinkage is c/√D.
func (in *importer) shrinkage() float64 { return in.scale() / math.Sqrt(float64(in.Width)) }

func (in *importer) fillTable(name string, table []float32, rows []int32, start []float32) {
	ours, factor := in.values(name), in.shrinkage()
	for id, row := range rows {
		for i, value := range table[int(row)*in.Width:][:in.Width] {
			ours[id*in.Width+i] = float32((float64(value) - float64(start[i])) * factor)
		}
	}
}

// restoreStart adds c·s where a stack's input is read: in the first projection, and in the residual sum.
func (in *importer) restoreStart(stack string, start []float32) {
	first := stack + ".0.self."
	weight, bias, joinBias := in.values(first+"query_key_value.weight"), in.values(first+"query_key_value.bias"), in.values(first+"join.bias")
	for col := range bias {
		sum := 0.0
		for i, value := range start {
			sum += float64(value) * float64(weight[i*len(bias)+col])
		}
		bias[col] += float32(in.scale() * sum)
	}
	for i, value := range start {
		joinBias[i] += float32(in.scale() * float64(value))
	}
}

func (in *importer) restoreLogits() {
	for _, part := range []string{"gain", "bias"} {
		values := in.values(fmt.Sprintf("decoder.%d.feed.norm.%s", in.DecoderLayers-1, part))
		for i := range values {
			values[i] = float32(float64(values[i]) / in.shrinkage())
		}
	}
}
