//go:build cuda

package cuda

/*
#cgo LDFLAGS: -lcuda -ldl
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>

// gorgonia.org/cu calls cuInit as the program starts, and exits if that fails.
// It gets this one, so that a command which needs no card runs without one.
__attribute__((visibility("hidden"))) CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }

static CUresult startDriver(void) {
	__typeof__(&cuInit) start = dlsym(RTLD_NEXT, "cuInit");
	return start ? start(0) : CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"chorus/gpu/cuda/library"
)

// Count returns the number of cards that CUDA_VISIBLE_DEVICES leaves.
func Count() (int, error) { return countOnce() }

var countOnce = sync.OnceValues(func() (int, error) {
	switch result := C.startDriver(); {
	case result == C.CUDA_ERROR_NO_DEVICE:
		return 0, nil
	case result != C.CUDA_SUCCESS:
		return 0, fmt.Errorf("cannot start the CUDA driver: %w", driverError(result))
	case driverMajor() < library.Oldest:
		return 0, fmt.Errorf("the driver is for CUDA %d, and Chorus needs %d or later", driverMajor(), library.Oldest)
	}
	count, err := cu.NumDevices()
	return count, explain(err)
})

func driverMajor() int { return cu.Version() / 1000 }

// driverError gives a result in the driver's own words.
func driverError(result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	var name, text *C.char
	if C.cuGetErrorName(result, &name) != C.CUDA_SUCCESS || C.cuGetErrorString(result, &text) != C.CUDA_SUCCESS {
		return fmt.Errorf("CUDA error %d", result)
	}
	return fmt.Errorf("%s (%s)", C.GoString(text), C.GoString(name))
}

// explain replaces an error of cu's, which is a bare code, by the driver's words.
func explain(err error) error {
	if code := cu.Success; errors.As(err, &code) {
		return driverError(C.CUresult(code))
	}
	return err
}

// pinned is host memory that kernels can read and write.
type pinned struct {
	bytes   []byte
	address uint64
}

func allocPinned(size int) (pinned, error) {
	var host unsafe.Pointer
	if err := driverError(C.cuMemHostAlloc(&host, C.size_t(size), C.CU_MEMHOSTALLOC_PORTABLE|C.CU_MEMHOSTALLOC_DEVICEMAP)); err != nil {
		return pinned{}, err
	}
	var address C.CUdeviceptr
	err := driverError(C.cuMemHostGetDevicePointer(&address, host, 0))
	return pinned{unsafe.Slice((*byte)(host), size), uint64(address)}, err
}

func (p pinned) free() error {
	if p.bytes == nil {
		return nil
	}
	return cu.MemFreeHost(unsafe.Pointer(&p.bytes[0]))
}
