// Package paced is a gpu.Device with which a cluster can be measured at a card's speed, on a machine that has none.
// It really copies what crosses to and from the host. For all else it does nothing, and takes an H100's time.
// So a run on it learns nothing: it is for benchmarks, and the chorus program does not have it.
package paced

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"chorus/gpu"
)

const cardBytes = 80 << 30

// Device keeps no queue, only the time at which a card would be done with it.
type Device struct {
	mutex sync.Mutex
	done  time.Time
	// busy adds up all work, and used the buffers.
	busy time.Duration
	used int
}

var _ interface {
	gpu.Device
	gpu.Bagger
} = (*Device)(nil)

// Info is that of gpu/cuda on an H100.
func (*Device) Info() gpu.Info {
	return gpu.Info{
		Name: "paced (as an H100, 80 GiB)", Arithmetic: "paced/h100", Memory: cardBytes, BFloat16: true,
		MaxHeadSize: 128, LogitRows: 16384, MicroBatchTokens: 65536, ReplayValues: 1 << 20, Hypotheses: 8192, DecodingBytes: cardBytes / 8,
	}
}

// A buffer is a mapping, of which only the pages that the host writes take up memory. Activations take none.
type buffer struct {
	device *Device
	bytes  []byte
}

func (b *buffer) Device() gpu.Device { return b.device }

// Alloc refuses what the card would have no room for.
func (d *Device) Alloc(bytes int) (gpu.Buffer, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if bytes < 0 || bytes > cardBytes-d.used {
		return nil, fmt.Errorf("%w: %d MiB more are needed, and %d are free", gpu.ErrOutOfMemory, bytes>>20, (cardBytes-d.used)>>20)
	}
	mapping, err := unix.Mmap(-1, 0, max(bytes, 1), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot map %d MiB: %w", gpu.ErrOutOfMemory, bytes>>20, err)
	}
	d.used += len(mapping)
	return &buffer{d, mapping}, nil
}

// Free waits for queued work, as a card does.
func (d *Device) Free(memory gpu.Buffer) {
	if memory == nil {
		return
	}
	_ = d.Record().Wait() // it never fails
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if b := memory.(*buffer); b.bytes != nil {
		_ = unix.Munmap(b.bytes) // it is a whole mapping
		d.used, b.bytes = d.used-len(b.bytes), nil
	}
}

// Copy moves bytes only if a side is the host's, since a card copies its own memory without the processor.
func (d *Device) Copy(dst, src gpu.Tensor) {
	if dst.Buffer.Device() != nil && src.Buffer.Device() != nil {
		d.stream(dst, src)
		return
	}
	src.MustBe("Copy's src", dst.Rows, dst.Cols, dst.Kind)
	d.queue(size(src) / busRate)
	for r := range dst.Rows {
		copy(row(dst, r), row(src, r))
	}
}

// Download takes the time of the host's copy, which is about that of the bus.
func (*Device) Download(dst, src gpu.Tensor, ready gpu.Event) error {
	src.MustBe("Download's src", 1, dst.Len(), dst.Kind)
	err := ready.Wait()
	copy(row(dst, 0), row(src, 0))
	return err
}

func row(t gpu.Tensor, r int) []byte {
	bytes, onHost := t.Buffer.(gpu.HostBuffer)
	if !onHost {
		bytes = t.Buffer.(*buffer).bytes
	}
	return bytes[t.Offset+r*t.Stride*t.Kind.Size():][:t.Cols*t.Kind.Size()]
}

// queue adds a kernel that works for so many seconds.
func (d *Device) queue(seconds float64) {
	took, now := launchTime+time.Duration(seconds*float64(time.Second)), time.Now()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.done.Before(now) {
		d.done = now
	}
	d.done, d.busy = d.done.Add(took), d.busy+took
}

// An event is the time at which it happens.
type event time.Time

// Wait sleeps in the kernel, since Go's timers may be a millisecond late.
func (e event) Wait() error {
	for left := time.Until(time.Time(e)); left > 0; left = time.Until(time.Time(e)) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(left.Nanoseconds()))) // a signal only cuts it short
	}
	return nil
}

// Record returns an event that follows all work queued so far.
func (d *Device) Record() gpu.Event {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return event(d.done)
}

// Await holds later work back, while the host goes on. The event must be a paced device's.
func (d *Device) Await(awaited gpu.Event) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if at := time.Time(awaited.(event)); d.done.Before(at) {
		d.done = at
	}
}

// Close waits for queued work.
func (d *Device) Close() error { return d.Record().Wait() }
