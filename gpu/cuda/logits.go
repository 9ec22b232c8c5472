//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import (
	"fmt"

	"chorus/gpu"
)

// logitsKernel gives a long row a larger block.
func logitsKernel(file, name string, logits C.Matrix, dense bool) kernel {
	const longRow, longRowThreads = 8192, 512
	k := kernelOf(file, name, 0, dense)
	if logits.cols > longRow {
		k.Threads = longRowThreads
	}
	return k
}

// CrossEntropy runs gpu.CrossEntropy.
func (d *Device) CrossEntropy(op gpu.CrossEntropy) {
	d.do(func() {
		rows := op.Logits.Rows
		p := &C.CrossEntropy{
			logits:    d.values("CrossEntropy.Logits", op.Logits, rows, op.Logits.Cols),
			targets:   d.ints("CrossEntropy.Targets", op.Targets, 1, rows),
			weights:   optional(d.floats, "CrossEntropy.Weights", op.Weights, 1, rows),
			log_probs: d.floats("CrossEntropy.LogProbs", op.LogProbs, 1, rows),
			losses:    optional(d.floats, "CrossEntropy.Losses", op.Losses, 1, rows),
			smoothing: C.float(op.Smoothing),
		}
		var written C.Matrix
		if op.Weights.Present() {
			written = p.logits
		}
		launch(d, logitsKernel("crossentropy", "cross_entropy", p.logits, rowsAligned(p.logits) && op.Logits.Kind == gpu.BFloat16), rows, p, p.logits, written)
	})
}

// TopK runs gpu.TopK.
func (d *Device) TopK(op gpu.TopK) {
	d.do(func() {
		rows, components, picks := op.Check()
		if components > C.MAX_COMPONENTS {
			panic(fmt.Sprintf("cuda: TopK cannot mix %d components", components))
		}
		p := &C.TopK{
			logits:       d.floats("TopK.Logits", op.Logits, components*rows, op.Logits.Cols),
			log_weights:  d.floats("TopK.LogWeights", op.LogWeights, rows, components),
			ids:          d.ints("TopK.IDs", op.IDs, rows, picks),
			scores:       d.floats("TopK.Scores", op.Scores, rows, picks),
			log_probs:    d.floats("TopK.LogProbs", op.LogProbs, rows, picks*components),
			first_ranked: C.int(op.FirstRanked),
		}
		if f := op.Fusion; f.Logits.Present() {
			p.fused_logits, p.fused_weight = d.floats("Fusion.Logits", f.Logits, rows, op.Logits.Cols), C.float(f.Weight)
			p.fused_log_probs = d.floats("Fusion.LogProbs", f.LogProbs, rows, picks)
		}
		if l := op.Sampler; l.Randoms.Present() {
			p.randoms, p.temperature = d.ints("Sampler.Randoms", l.Randoms, 1, rows), C.float(l.Temperature)
			p.may_end = flag(l.MayEnd)
		}
		launch(d, logitsKernel("topk", "top_k", p.logits, rowsAligned(p.logits) && rowsAligned(p.fused_logits)), rows, p, p.logits, p.fused_logits)
	})
}
