//go:build cuda

// Package cuda is the gpu.Device that runs on an NVIDIA card: cuBLAS for matrix
// products, and the kernels of gpu/cuda/kernels for the rest. All work but Download and that of
// tables goes to one stream. Those two, Event.Wait, Free and Close wait for the card, and so does a Copy
// that has got a whole staging ring ahead of it.
package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"

	"chorus/gpu"
	"chorus/gpu/cuda/blas"
	"chorus/gpu/cuda/trace"
)

const (
	// With these, products are large enough to fill a card. One with fewer than
	// largeCard multiprocessors is filled by a quarter of the logits.
	logitRows        = 16384
	largeCard        = 100
	microBatchTokens = 65536
	hypotheses       = 8192
	// Above replayValues, a kernel takes the card longer than its launch takes the host.
	replayValues = 1 << 20
	// A search may take one part in decodingShare of the card's memory.
	decodingShare = 8
	// ampere is the first compute capability with bfloat16 tensor cores.
	ampere = 80
)

var errClosed = errors.New("the device is closed")

// Device queues each operation and returns.
type Device struct {
	*state
	// locked is set in the device that Replay hands out, whose caller holds mu.
	locked bool
}

type state struct {
	// root owns the buffers and the events.
	root *Device

	info            gpu.Info
	label           string
	card            cu.Device
	context         cu.CUContext
	multiprocessors int

	// open is held for reading by whoever waits for the card without mu.
	open sync.RWMutex

	mu sync.Mutex
	// failure is set once, so whoever has seen it under mu may read it without.
	failure error
	closed  bool
	stream  cu.Stream
	blas    *blas.Handle
	modules modules
	staging staging
	events  eventPool
	buffers map[*buffer]struct{}
	peers   map[cu.Device]bool
	scratch scratch
	tape    tape
	graphs  graphs
	// tiles says that attention may use the tensor cores.
	tiles   bool
	observe func(trace.Work)
	tracer  trace.Tracer
}

var _ interface {
	gpu.Device
	gpu.Replayer
	gpu.Bagger
} = (*Device)(nil)

// Open opens a card, counting from 0 among those that Count counts.
func Open(ordinal int) (*Device, error) {
	d := &Device{state: &state{label: fmt.Sprintf("cuda:%d", ordinal), buffers: map[*buffer]struct{}{}, peers: map[cu.Device]bool{}}}
	d.root = d
	count, err := Count()
	if err != nil {
		return nil, err
	}
	if ordinal >= count {
		return nil, fmt.Errorf("there is no %s: the driver shows %d cards, counted from 0 among those in CUDA_VISIBLE_DEVICES", d.label, count)
	}
	if d.card, err = cu.GetDevice(ordinal); err == nil {
		d.context, err = d.card.RetainPrimaryCtx()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", d.label, explain(err))
	}
	d.do(func() { d.check("starting", d.start()) })
	if err = d.failure; err == nil && d.info.BFloat16 {
		err = d.chooseAttention()
	}
	if err == nil {
		d.tracer, err = trace.Start(driverMajor(), d.stream.Synchronize)
	}
	if err != nil {
		_ = d.Close() // the first failure is the one to tell
		return nil, err
	}
	if d.tracer != nil {
		d.observe = d.tracer.Queued
	}
	return d, nil
}

func (d *Device) start() error {
	name, nameErr := d.card.Name()
	memory, memoryErr := d.card.TotalMem()
	facts, err := d.card.Attributes(cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor, cu.MultiprocessorCount)
	if err = errors.Join(nameErr, memoryErr, err); err != nil {
		return err
	}
	capability := 10*facts[0] + facts[1]
	d.multiprocessors = facts[2]

	if d.stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return err
	}
	if err := d.modules.open(capability); err != nil {
		return err
	}
	if d.staging.pinned, err = allocPinned(slabs * slabBytes); err != nil {
		return err
	}
	if err := d.openScratch(); err != nil {
		return err
	}
	workspace, err := d.alloc(blas.WorkspaceBytes)
	if err != nil {
		return err
	}
	if d.blas, err = blas.Open(driverMajor(), workspace.address); err != nil {
		return err
	}

	d.info = gpu.Info{
		Name: fmt.Sprintf("%s (%s, %d GiB)", d.label, name, (memory+1<<29)>>30),
		// cuBLAS repeats its bits for one version, architecture and number of multiprocessors.
		Arithmetic:       fmt.Sprintf("cuda/sm_%d/%d-sms/cublas-%d/%s", capability, facts[2], d.blas.Version, d.modules.compiler.Name),
		Memory:           int(memory),
		BFloat16:         capability >= ampere,
		MaxHeadSize:      maxHeadSize,
		LogitRows:        logitRows,
		MicroBatchTokens: microBatchTokens,
		ReplayValues:     replayValues,
		Hypotheses:       hypotheses,
		DecodingBytes:    int(memory) / decodingShare,
	}
	if d.multiprocessors < largeCard {
		d.info.LogitRows /= 4
	}
	return nil
}

// Info describes the device.
func (d *Device) Info() gpu.Info { return d.info }

// begin locks the device for an operation and makes its context current, unless
// it has failed or is closed.
func (d *Device) begin() bool {
	if d.locked {
		return d.failure == nil
	}
	d.mu.Lock()
	runtime.LockOSThread() // a context is current on one thread
	if d.failure == nil && d.check("entering its context", cu.SetCurrentContext(d.context)) {
		return true
	}
	d.end()
	return false
}

func (d *Device) end() {
	if !d.locked {
		runtime.UnlockOSThread()
		d.mu.Unlock()
	}
}

// do runs an operation between begin and end.
func (d *Device) do(operation func()) {
	if d.begin() {
		defer d.end()
		operation()
	}
}

// check keeps the first failure. A kernel's fault comes out of whichever call is
// next, so the message names the last kernel that the card started as well.
func (d *Device) check(doing string, err error) (ok bool) {
	if err != nil && d.failure == nil {
		d.failure = fmt.Errorf("%s failed while %s%s: %w", d.label, doing, d.modules.lastStarted(), explain(err))
	}
	return d.failure == nil
}

// Close waits for queued work and frees everything. Later operations are skipped,
// and later events report that the device is closed.
func (d *Device) Close() error {
	d.open.Lock()
	defer d.open.Unlock()
	d.mu.Lock()
	runtime.LockOSThread()
	defer d.end()
	if d.closed {
		return nil
	}
	reported := d.failure != nil
	failures := []error{cu.SetCurrentContext(d.context), d.stream.Synchronize(), d.events.destroy(), d.graphs.close()}
	if d.tracer != nil {
		failures = append(failures, d.tracer.Close())
	}
	if d.blas != nil {
		failures = append(failures, d.blas.Close())
	}
	for b := range d.buffers {
		failures = append(failures, d.free(b))
	}
	if d.stream != cu.NoStream {
		failures = append(failures, d.stream.Destroy())
	}
	d.check("closing", errors.Join(failures...))
	d.check("closing", errors.Join(d.staging.free(), d.modules.close(), d.card.ReleasePrimaryCtx()))
	d.closed, d.staging = true, staging{}
	if d.failure == nil {
		d.failure = fmt.Errorf("%s: %w", d.label, errClosed)
	} else if !reported {
		return d.failure
	}
	return nil
}
