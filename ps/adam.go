package ps

import (
	"math"

	"chorus/gpu"
)

// Adam is the paper's optimiser, with the constants of its section 4.3.
type Adam struct{}

// Slots are the two moments.
func (Adam) Slots() []string { return []string{"mean", "variance"} }

// Apply folds the bias corrections into two factors.
func (Adam) Apply(device gpu.Device, weights, gradient gpu.Tensor, slots []gpu.Tensor, update Update) {
	const beta1, beta2, epsilon = 0.9, 0.98, 1e-8
	device.Adam(gpu.Adam{
		Weights: weights, Gradient: gradient, Mean: slots[0], Variance: slots[1],
		GradientScale: float32(update.ClipScale),
		Beta1:         beta1, Beta2: beta2, Epsilon: epsilon,
		StepSize:      float32(update.Rate / (1 - math.Pow(beta1, float64(update.Number)))),
		VarianceScale: float32(1 / (1 - math.Pow(beta2, float64(update.Number)))),
	})
}
