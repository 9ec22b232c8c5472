//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import "chorus/gpu/cuda/trace"

// Observe has observe told of each kernel and product that is queued from now on.
// It is called with the device locked.
func (d *Device) Observe(observe func(trace.Work)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.observe = observe
}

func (d *Device) queued(name string, flops int, moved ...C.Matrix) {
	if d.observe == nil {
		return
	}
	work := trace.Work{Name: name, FLOPs: flops}
	for _, m := range moved {
		work.Bytes += int(m.rows*m.cols) * elementBytes(m)
	}
	d.observe(work)
}
