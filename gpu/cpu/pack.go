package cpu

import (
	"fmt"

	"chorus/gpu"
)

var _ gpu.Packer = (*Device)(nil)

// PackedCols is a whole number of the product's panels.
func (d *Device) PackedCols(outputs int) int { return roundUp(outputs, d.pool.threads[0].panel) }

// Packs reports whether the processor has instructions for products in a kind.
func (d *Device) Packs(kind gpu.Kind) bool {
	set := d.pool.threads[0]
	return kind == gpu.Float32 || (kind == gpu.BFloat16 && set.hasBFloat16) || (kind == gpu.Int8 && set.int8s != nil)
}

// packedKind is Float32 where so few inputs would leave a weight in Int8 no room.
func (d *Device) packedKind(kind gpu.Kind, depth int) gpu.Kind {
	if !d.Packs(kind) {
		panic(fmt.Sprintf("cpu: %s cannot multiply in kind %d", d.info.Name, kind))
	}
	if kind == gpu.Int8 && int8Height(depth) > depth {
		return gpu.Float32
	}
	return kind
}

// Pack lays a weight out as a product reads it: one panel after another.
func (d *Device) Pack(dst, weight gpu.Tensor, transposed bool, kind gpu.Kind) {
	d.do(func() {
		b := working{matrix: d.matrix("Pack's weight", weight, weight.Rows, weight.Cols)}
		depth, cols := b.rows, b.cols
		if transposed {
			depth, cols = cols, depth
		}
		t, packed := d.pool.threads[0], d.packed("Pack's dst", dst, depth, cols).data
		switch d.packedKind(kind, depth) {
		case gpu.Int8:
			t.packInt8(packed, b.matrix, transposed, depth, cols)
			return
		case gpu.BFloat16:
			var spare []uint16
			if depth = ceilDiv(depth, 2); transposed {
				b = d.asWords(b, &spare)
			} else {
				b = d.evenHalves(b, &spare)
			}
		}
		t.pack(packed, &b, transposed, part{0, 0, depth, cols})
	})
}

func (d *Device) packed(name string, t gpu.Tensor, depth, cols int) matrix {
	return d.matrix(name, t.Reshape(t.Rows, t.Cols), depth, d.PackedCols(cols)) // Reshape refuses gaps
}

// pack writes a part of a product's right side in panels. Its rows run along the depth.
func (k *kernels) pack(dst []float32, b *working, transposed bool, p part) {
	if transposed {
		for n := 0; n < p.cols; n += k.panel {
			k.transpose(dst[n*p.rows:], b.from(p.col+n, p.row), k.panel, b.stride, min(k.panel, p.cols-n), p.rows)
		}
		return
	}
	for i := 0; i < p.rows; i += streamDepth {
		for n := 0; n < p.cols; n += k.panel {
			k.packRows(dst[n*p.rows+i*k.panel:], k.panel, b, part{p.row + i, p.col + n, min(streamDepth, p.rows-i), min(k.panel, p.cols-n)})
		}
	}
}

// packRows copies a part of an operand. In bfloat16 its rows are pairs of the operand's.
func (k *kernels) packRows(dst []float32, stride int, src *working, p part) {
	if src.narrow() {
		k.pairRows(dst, src.halvesFrom(2*p.row, p.col), stride, src.stride, min(2*p.rows, src.rows-2*p.row), p.cols)
	} else {
		k.copyRows(dst, src.from(p.row, p.col), stride, src.stride, p.rows, p.cols)
	}
}
