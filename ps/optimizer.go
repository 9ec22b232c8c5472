package ps

import "chorus/gpu"

// An Optimizer turns gradients into new weights. All its state is in its slots, which shards
// and checkpoints carry without knowing what they mean.
type Optimizer interface {
	// Slots names its vectors. Each has a float32 for every weight, and begins as zeros.
	Slots() []string
	// Apply queues one update of a shard. Its result must not depend on where shards are cut.
	Apply(device gpu.Device, weights, gradient gpu.Tensor, slots []gpu.Tensor, update Update)
}

// Optimizers are the values of --optimizer.
var Optimizers = map[string]Optimizer{
	"adam": Adam{},
}

// An Update says how to apply a summed gradient.
type Update struct {
	Rate      float64
	ClipScale float64
	// Number counts the updates that these weights have had, this one included.
	Number int64
}
