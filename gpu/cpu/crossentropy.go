package cpu

import (
	"math"

	"chorus/gpu"
)

func log32(x float32) float32 { return float32(math.Log(float64(x))) }

// A normaliser turns one row's logits into log-probabilities. Scoring and
// decoding share it, so that they agree to the bit.
type normaliser struct{ largest, logSum float32 }

func (n normaliser) logProb(logit float32) float32 { return logit - n.largest - n.logSum }

type crossEntropyJob struct {
	rowRuns
	logits                    working
	targets                   []int32
	weights, logProbs, losses []float32
	smoothing                 float32
}

// CrossEntropy runs gpu.CrossEntropy.
func (d *Device) CrossEntropy(op gpu.CrossEntropy) {
	d.do(func() {
		rows, vocabulary := op.Logits.Rows, op.Logits.Cols
		j := &d.jobs.crossEntropy
		*j = crossEntropyJob{
			rowRuns:   cutRows(rows, vocabulary),
			logits:    d.working("CrossEntropy.Logits", op.Logits, rows, vocabulary),
			targets:   d.ints("CrossEntropy.Targets", op.Targets, 1, rows).data,
			weights:   optional(d.matrix, "CrossEntropy.Weights", op.Weights, 1, rows).data,
			logProbs:  d.matrix("CrossEntropy.LogProbs", op.LogProbs, 1, rows).data,
			losses:    optional(d.matrix, "CrossEntropy.Losses", op.Losses, 1, rows).data,
			smoothing: op.Smoothing,
		}
		d.pool.run(j, j.count)
	})
}

func (j *crossEntropyJob) do(item int, t *thread) {
	vocabulary := float32(j.logits.cols)
	for r, last := j.run(item); r < last; r++ {
		row := j.logits.rowRange(r, r+1)
		logits := t.load(0, &j.logits, row)
		x := logits.row(0)
		target := checkIndex("CrossEntropy.Targets", j.targets[r], len(x))
		logit := x[target]
		largest, total := t.maxAndSum(x)
		sum := t.exp(x, x, 1, largest)
		n := normaliser{largest, log32(sum)}
		logProb := n.logProb(logit)
		j.logProbs[r] = logProb
		if j.losses != nil {
			j.losses[r] = -logProb
			if j.smoothing != 0 { // or else a logit of −Inf would make the loss NaN
				j.losses[r] = -(1-j.smoothing)*logProb - j.smoothing*n.logProb(total/vocabulary)
			}
		}
		if j.weights != nil {
			weight := j.weights[r]
			t.affine(x, x, weight/sum, -weight*j.smoothing/vocabulary)
			x[target] -= weight * (1 - j.smoothing)
			t.store(&j.logits, row, &logits)
		}
	}
}
