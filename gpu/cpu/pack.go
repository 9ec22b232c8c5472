package cpu

import "chorus/gpu"

var _ gpu.Packer = (*Device)(nil)

// PackedCols is a whole number of the product's panels.
func (d *Device) PackedCols(outputs int) int { return roundUp(outputs, d.pool.threads[0].panel) }

// Packs reports whether the processor has instructions for products in a kind.
func (d *Device) Packs(kind gpu.Kind) bool {
	return kind == gpu.Float32 || d.pool.threads[0].narrow[kind] != nil
}

// Pack lays a weight out as a product reads it: one panel after another.
func (d *Device) Pack(dst, weight gpu.Tensor, transposed bool, kind gpu.Kind) {
	if !d.begin() {
		return
	}
	defer d.end()
	b := d.matrix("Pack's weight", weight, weight.Rows, weight.Cols)
	depth, cols := b.rows, b.cols
	if transposed {
		depth, cols = cols, depth
	}
	t, packed := d.pool.threads[0], d.packed("Pack's dst", dst, depth, cols).data
	if narrow := d.narrowFor(kind, depth); narrow != nil {
		narrow.pack(t, packed, b, transposed, depth, cols)
	} else {
		t.pack(packed, b.data, b.stride, transposed, depth, cols)
	}
}

func (d *Device) packed(name string, t gpu.Tensor, depth, cols int) matrix {
	return d.matrix(name, t.Reshape(t.Rows, t.Cols), depth, d.PackedCols(cols)) // Reshape refuses gaps
}

// pack writes depth×cols of a product's right side in panels.
func (k *kernels) pack(dst, b []float32, stride int, transposed bool, depth, cols int) {
	if transposed {
		for n := 0; n < cols; n += k.panel {
			k.transpose(dst[n*depth:], b[n*stride:], k.panel, stride, min(k.panel, cols-n), depth)
		}
		return
	}
	for i := 0; i < depth; i += streamDepth {
		rows := min(streamDepth, depth-i)
		for n := 0; n < cols; n += k.panel {
			k.copyRows(dst[n*depth+i*k.panel:], b[i*stride+n:], k.panel, stride, rows, min(k.panel, cols-n))
		}
	}
}
