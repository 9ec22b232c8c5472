// Package tensorboard has moved to internal/monitor/tensorboard.
package tensorboard

import "chorus/internal/monitor/tensorboard"

// Dir has moved.
const Dir = tensorboard.Dir

// Open has moved.
var Open = tensorboard.Open
