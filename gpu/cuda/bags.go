//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import (
	"errors"

	"gorgonia.org/cu"

	"chorus/gpu"
	"chorus/gpu/cuda/trace"
)

// A table works in the driver's null stream, which does not wait for the device's own.
type table struct {
	device     *Device
	memory     *gpu.Arena
	kernel     action
	rows, bias C.Matrix
}

// NewTable also takes room for the largest Sum.
func (d *Device) NewTable(host gpu.HostTable) (gpu.Table, error) {
	const tensors = 6
	t, cols := &table{device: d.root, memory: gpu.NewArena(d.root)}, len(host.Bias)
	if err := t.memory.Reserve((len(host.Rows)+cols+gpu.BagValues)*gpu.Float32.Size() + tensors*gpu.Alignment); err != nil {
		return nil, err
	}
	k := kernelOf("bags", trace.Beside, 0, false)
	err := t.call(func() error { // without the lock, so that the queue does not wait for the compiler
		_, err := d.modules.compiler.Compile(k.Unit)
		return err
	})
	if err == nil {
		d.do(func() {
			t.rows = d.view("the table", t.memory.Take(gpu.Float32, len(host.Rows)/cols, cols))
			t.bias = d.view("the table's bias", t.memory.Take(gpu.Float32, 1, cols))
			t.kernel.threads = threads
			t.kernel.function, err = d.modules.function(k)
		})
	}
	if err == nil {
		err = t.call(func() error { return errors.Join(toCard(t.rows, host.Rows), toCard(t.bias, host.Bias)) })
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// call does not fail the device, which can train without a table. If the card is spoilt, the queue's next call finds out.
func (t *table) call(calls func() error) error { return t.device.unlocked(calls, explain) }

func (t *table) Sum(sums []float32, bags gpu.Bags) error {
	d, n, cols := t.device, len(bags.Ends), int(t.bias.cols)
	gpu.Floats(sums).MustBe("Sum's sums", 1, n*cols, gpu.Float32)
	gpu.Floats(bags.Scales).MustBe("Bags.Scales", 1, n, gpu.Float32)
	if n == 0 {
		return nil
	}
	defer t.memory.Release(t.memory.Mark())
	p := &C.Bags{rows: t.rows, bias: t.bias}
	d.do(func() {
		p.ids = d.view("Bags.IDs", t.memory.Take(gpu.Int32, 1, len(bags.IDs)))
		p.ends = d.view("Bags.Ends", t.memory.Take(gpu.Int32, 1, n))
		p.scales = d.view("Bags.Scales", t.memory.Take(gpu.Float32, 1, n))
		p.sums = d.view("Sum's sums", t.memory.Take(gpu.Float32, n, cols))
	})
	return t.call(func() error {
		err := errors.Join(toCard(p.ids, bags.IDs), toCard(p.ends, bags.Ends), toCard(p.scales, bags.Scales))
		if err == nil {
			err = d.issue(&command{action: t.kernel, blocks: ceilDiv(len(sums), threads), params: bytesOf(p)}, cu.NoStream)
		}
		if err == nil {
			err = toHost(gpu.Floats(sums), p.sums)
		}
		return err
	})
}

func (t *table) Close() { t.memory.Close() }
