//go:build cuda

package cuda

/*
#include <cuda.h>
#include "kernels/source/params.h"

*/
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"chorus/gpu/cuda/kernels"
	"chorus/gpu/cuda/trace"
)

// threads is the size of a block, but for the kernels of long rows of logits.
const threads = 128

// compilers holds a function for each compute capability, which makes its compiler once.
var compilers sync.Map

// A kernel is one of a unit's.
type kernel struct {
	kernels.Unit
	name string
}

func kernelOf(file, name string, size int, dense bool) kernel {
	return kernel{kernels.Unit{File: file, Threads: threads, Size: size, Dense: dense}, name}
}

// modules are the kernels on one card. A unit is compiled when it is first needed.
type modules struct {
	compiler  *kernels.Compiler
	loaded    []cu.Module
	functions map[kernel]function
	names     []string
	// Each kernel starts by writing its id to trail.
	trail pinned
}

type function struct {
	handle C.CUfunction
	id     int // its place in names, plus 1
}

func (m *modules) open(capability int) (err error) {
	once, _ := compilers.LoadOrStore(capability, sync.OnceValues(func() (*kernels.Compiler, error) { return kernels.NewCompiler(capability, driverMajor()) }))
	if m.compiler, err = once.(func() (*kernels.Compiler, error))(); err != nil {
		return err
	}
	m.functions = map[kernel]function{}
	m.trail, err = allocPinned(4)
	clear(m.trail.bytes)
	return err
}

func (m *modules) function(k kernel) (function, error) {
	if f, loaded := m.functions[k]; loaded {
		return f, nil
	}
	image, err := m.compiler.Compile(k.Unit)
	if err != nil {
		return function{}, err
	}
	module, err := cu.LoadData(image.Code)
	if err != nil {
		return function{}, err
	}
	m.loaded = append(m.loaded, module)
	for _, name := range image.Kernels {
		f, err := module.Function(name)
		if err != nil {
			return function{}, err
		}
		m.names = append(m.names, name)
		m.functions[kernel{k.Unit, name}] = function{*(*C.CUfunction)(unsafe.Pointer(&f)), len(m.names)} // its one field
	}
	return m.functions[k], nil
}

func (m *modules) close() error {
	err := m.trail.free()
	for _, module := range m.loaded {
		err = errors.Join(err, module.Unload())
	}
	*m = modules{}
	return err
}

func (m *modules) lastStarted() string {
	if m.trail.bytes != nil {
		if id := int(binary.NativeEndian.Uint32(m.trail.bytes)); id > 0 && id <= len(m.names) {
			return fmt.Sprintf(", in or after kernel %s", m.names[id-1])
		}
	}
	return ""
}

// launch queues a kernel, which must read or write the moved matrices once each.
func launch[Params any](d *Device, k kernel, blocks int, params *Params, moved ...C.Matrix) {
	if blocks == 0 || d.failure != nil {
		return
	}
	f, err := d.modules.function(k)
	if err != nil {
		d.check("launching kernel "+k.name, err)
		return
	}
	d.queue(command{
		action: action{function: f, threads: k.Threads}, blocks: blocks,
		params: bytesOf(params), work: work(k.name, 0, moved...),
	})
}

func bytesOf[Params any](params *Params) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(params)), unsafe.Sizeof(*params))
}

// Observe has observe told of each kernel and product that is queued from now on.
// It is called with the device locked.
func (d *Device) Observe(observe func(trace.Work)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.observe = observe
}

func work(name string, flops int, moved ...C.Matrix) trace.Work {
	work := trace.Work{Name: name, FLOPs: flops}
	for _, m := range moved {
		work.Bytes += int(m.rows*m.cols) * elementBytes(m)
	}
	return work
}

// The blocks of a kernel that gives each chunk a thread, or each slab a block.
func chunkBlocks(m C.Matrix) int { return ceilDiv(int(m.rows)*ceilDiv(int(m.cols), C.CHUNK), threads) }
func slabsOf(m C.Matrix) int     { return ceilDiv(int(m.cols), C.SLAB) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
