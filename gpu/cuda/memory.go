//go:build cuda

package cuda

// #include "kernels/source/params.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"chorus/gpu"
)

// headroom is left to the driver, which loads each of cuBLAS's kernels on first use.
const headroom = 512 << 20

type buffer struct {
	device  *Device
	address uint64
	size    int
}

func (b *buffer) Device() gpu.Device { return b.device }

// Alloc returns memory on the card, which stays until Free or Close.
func (d *Device) Alloc(bytes int) (gpu.Buffer, error) {
	if !d.begin() {
		return nil, d.failure
	}
	defer d.end()
	b, err := d.alloc(bytes)
	if errors.Is(err, gpu.ErrOutOfMemory) {
		return nil, fmt.Errorf("%s: %w", d.label, err)
	} else if !d.check("allocating memory", err) {
		return nil, d.failure
	}
	return b, nil
}

func (d *Device) alloc(bytes int) (*buffer, error) {
	free, total, err := cu.MemInfo()
	if err != nil {
		return nil, explain(err)
	}
	if bytes < 0 || bytes > int(free)-headroom {
		return nil, fmt.Errorf("%w: %d MiB more are needed, and %d of the card's %d MiB are free", gpu.ErrOutOfMemory, bytes>>20+headroom>>20, free>>20, total>>20)
	}
	address, err := cu.MemAlloc(int64(max(bytes, 1)))
	if errors.Is(err, cu.OutOfMemory) {
		return nil, fmt.Errorf("%w: the card refused %d MiB", gpu.ErrOutOfMemory, bytes>>20)
	} else if err != nil {
		return nil, explain(err)
	}
	b := &buffer{d.root, uint64(address), bytes}
	d.buffers[b] = struct{}{}
	return b, nil
}

// Free waits for queued work, and releases a buffer.
func (d *Device) Free(memory gpu.Buffer) {
	if memory == nil || !d.begin() {
		return
	}
	defer d.end()
	d.flush()
	b := d.own("Free's buffer", memory)
	if _, live := d.buffers[b]; live && d.check("waiting for its work", d.stream.Synchronize()) {
		d.check("freeing memory", errors.Join(d.graphs.forget(), d.free(b)))
		b.size = 0 // so that a later use panics, and reaches no kernel
	}
}

func (d *Device) free(b *buffer) error {
	delete(d.buffers, b)
	return cu.MemFree(cu.DevicePtr(b.address))
}

// Zero clears a tensor of any kind.
func (d *Device) Zero(t gpu.Tensor) {
	d.do(func() { d.copy(d.view("Zero's tensor", t), C.Matrix{}) })
}

func (d *Device) copy(dst, src C.Matrix) {
	launch(d, kernelOf("memory", "copy", 0, false), chunkBlocks(dst), &C.Pair{dst: dst, src: src}, dst, src)
}

// Copy copies between tensors that do not overlap. On the card it also rounds to
// bfloat16.
func (d *Device) Copy(dst, src gpu.Tensor) {
	d.do(func() {
		kind := dst.Kind
		if kind == gpu.BFloat16 && src.Kind == gpu.Float32 && dst.Buffer.Device() == src.Buffer.Device() && dst.Buffer.Device() != nil {
			kind = gpu.Float32
		}
		src.MustBe("Copy's src", dst.Rows, dst.Cols, kind)
		switch to, from := dst.Buffer.Device(), src.Buffer.Device(); {
		case to == nil && from == nil:
			copyOnHost(dst, src)
		case to == nil:
			d.download(dst, src)
		case from == nil:
			d.upload(dst, src)
		case from == d.root:
			d.copy(d.view("Copy's dst", dst), d.view("Copy's src", src))
		default:
			d.copyFromPeer(dst, src)
		}
	})
}

// Download goes by the driver's null stream, which does not wait for the device's own.
func (d *Device) Download(dst, src gpu.Tensor, ready gpu.Event) error {
	dst.MustFit("Download's dst", len(dst.Buffer.(gpu.HostBuffer)))
	src.MustBe("Download's src", 1, dst.Len(), dst.Kind)
	if err := ready.Wait(); err != nil || dst.Len() == 0 {
		return err
	}
	var from C.Matrix
	d.do(func() { from = d.view("Download's src", src) })
	return d.unlocked(func() error { return toHost(dst, from) }, func(err error) error {
		d.check("copying to the host", err)
		return d.failure
	})
}

// toHost and toCard follow what is in the null stream.
func toHost(dst gpu.Tensor, src C.Matrix) error {
	return cu.MemcpyDtoH(unsafe.Pointer(&dst.Buffer.(gpu.HostBuffer)[dst.Offset]), cu.DevicePtr(src.address), int64(dst.Len()*dst.Kind.Size()))
}

func toCard[T float32 | int32](dst C.Matrix, src []T) error {
	if len(src) == 0 {
		return nil
	}
	return cu.MemcpyHtoD(cu.DevicePtr(dst.address), unsafe.Pointer(&src[0]), int64(len(src)*elementBytes(dst)))
}

func (d *Device) copyFromPeer(dst, src gpu.Tensor) {
	peer, ours := src.Buffer.Device().(*Device)
	if !ours {
		panic("cuda: Copy's src is on another sort of device")
	}
	if peer.card != d.card && !d.peers[peer.card] {
		d.peers[peer.card] = true
		// Without direct access, the driver copies through the host.
		if direct, _ := d.card.CanAccessPeer(peer.card); direct == 1 {
			_ = peer.context.EnablePeerAccess(0)
		}
	}
	d.flush()
	dst, src = flatten(dst, src)
	to, from, size := d.view("Copy's dst", dst), peer.view("Copy's src", src), dst.Kind.Size()
	for row := 0; row < dst.Rows && dst.Cols > 0; row++ {
		at := func(m C.Matrix) cu.DevicePtr { return cu.DevicePtr(m.address) + cu.DevicePtr(row*int(m.stride)*size) }
		d.check("copying from "+peer.label, cu.MemcpyPeerAsync(at(to), d.context, at(from), peer.context, int64(dst.Cols*size), d.stream))
	}
}

// flatten makes two tensors of one shape into single rows, if neither has gaps.
func flatten(a, b gpu.Tensor) (_, _ gpu.Tensor) {
	if a.Stride != a.Cols || b.Stride != b.Cols {
		return a, b
	}
	return a.Reshape(1, a.Len()), b.Reshape(1, b.Len())
}
