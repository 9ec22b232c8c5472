//go:build cuda

// Package kernels holds the source of Chorus's CUDA kernels, and compiles it with
// NVRTC for the card at hand.
package kernels

/*
#include <nvrtc.h>
#include <stdlib.h>

typedef struct {
	__typeof__(&nvrtcVersion) version;
	__typeof__(&nvrtcGetErrorString) describe;
	__typeof__(&nvrtcCreateProgram) create;
	__typeof__(&nvrtcCompileProgram) compile;
	__typeof__(&nvrtcGetProgramLogSize) logSize;
	__typeof__(&nvrtcGetProgramLog) log;
	__typeof__(&nvrtcGetCUBINSize) imageSize;
	__typeof__(&nvrtcGetCUBIN) image;
	__typeof__(&nvrtcDestroyProgram) destroy;
} Nvrtc;

static void version(Nvrtc n, int* major, int* minor) { n.version(major, minor); }

// build leaves the image in output, or returns an error. Either way it may leave a log.
static const char* build(Nvrtc n, const char* source, const char** options, int count, char** output, size_t* size, char** log) {
	nvrtcProgram program;
	nvrtcResult result = n.create(&program, source, "chorus.cu", 0, NULL, NULL);
	if (result != NVRTC_SUCCESS) return n.describe(result);
	result = n.compile(program, count, options);
	if (n.logSize(program, size) == NVRTC_SUCCESS) n.log(program, *log = malloc(*size));
	if (result == NVRTC_SUCCESS) result = n.imageSize(program, size);
	if (result == NVRTC_SUCCESS) result = n.image(program, *output = malloc(*size));
	n.destroy(&program);
	return result == NVRTC_SUCCESS ? NULL : n.describe(result);
}
*/
import "C"

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"

	"chorus/gpu/cuda/library"
)

//go:embed source
var embedded embed.FS

// Source is the folder of the kernels that are built in.
func Source() fs.FS {
	source, _ := fs.Sub(embedded, "source") // the name is valid
	return source
}

// FolderVariable names a copy of the folder source to compile instead, so that
// tuning a kernel needs no new build. Its params.h must be this program's.
const FolderVariable = "CHORUS_CUDA_KERNELS"

// common precede every file, in this order. After them come the headers that it includes.
var common = []string{"params.h", "ptx.cuh", "common.cuh"}

// A Unit is a file of kernels, and the constants for which it is compiled.
type Unit struct {
	File string // without ".cu"
	// Threads is the size of a block, and Size means what the file says.
	Threads, Size int
	// Dense promises operands whose chunks are whole and aligned, and the working ones in bfloat16.
	Dense bool
}

// A Compiler compiles each unit once, for one kind of card. It is safe for concurrent use.
type Compiler struct {
	// Name tells apart the compilers, and the sources, that may give different bits.
	Name string

	nvrtc      C.Nvrtc
	capability int
	files      map[string]string
	images     sync.Map // of functions that return an Image
}

// An Image is a unit as machine code.
type Image struct {
	Code    string
	Kernels []string
	// Log has the compiler's warnings, which name each kernel that spills registers.
	Log string
}

// NewCompiler compiles for a compute capability, such as 90, with NVRTC of at most a
// major version of CUDA.
func NewCompiler(capability, newest int) (*Compiler, error) {
	var n C.Nvrtc
	err := library.Load("libnvrtc", newest, map[string]unsafe.Pointer{
		"nvrtcVersion": unsafe.Pointer(&n.version), "nvrtcGetErrorString": unsafe.Pointer(&n.describe),
		"nvrtcCreateProgram": unsafe.Pointer(&n.create), "nvrtcCompileProgram": unsafe.Pointer(&n.compile),
		"nvrtcGetProgramLogSize": unsafe.Pointer(&n.logSize), "nvrtcGetProgramLog": unsafe.Pointer(&n.log),
		"nvrtcGetCUBINSize": unsafe.Pointer(&n.imageSize), "nvrtcGetCUBIN": unsafe.Pointer(&n.image),
		"nvrtcDestroyProgram": unsafe.Pointer(&n.destroy),
	})
	if err != nil {
		return nil, err
	}
	var major, minor C.int
	C.version(n, &major, &minor)
	c := &Compiler{Name: fmt.Sprintf("nvrtc-%d.%d", major, minor), nvrtc: n, capability: capability}

	c.files, err = readSource(Source())
	if folder := os.Getenv(FolderVariable); folder != "" && err == nil {
		params := c.files["params.h"]
		if c.files, err = readSource(os.DirFS(folder)); err != nil || c.files["params.h"] != params {
			return nil, fmt.Errorf("%s is %s, but must be a readable copy of gpu/cuda/kernels/source with this program's params.h", FolderVariable, folder)
		}
		c.Name += fmt.Sprintf("/kernels-%016x", xxh3.HashString(fmt.Sprint(c.files)))
	}
	return c, err
}

func readSource(folder fs.FS) (map[string]string, error) {
	names, _ := fs.Glob(folder, "*.*") // the pattern is valid
	files := map[string]string{}
	for _, name := range names {
		text, err := fs.ReadFile(folder, name)
		if err != nil {
			return nil, err
		}
		files[name] = string(text)
	}
	return files, nil
}

// Compile returns a unit's image.
func (c *Compiler) Compile(unit Unit) (Image, error) {
	once, _ := c.images.LoadOrStore(unit, sync.OnceValues(func() (Image, error) { return c.compile(unit) }))
	return once.(func() (Image, error))()
}

var (
	kernelName = regexp.MustCompile(`(?m)^KERNEL\((\w+),`)
	include    = regexp.MustCompile(`(?m)^#include "(.*)"$`)
)

func (c *Compiler) compile(unit Unit) (image Image, _ error) {
	var text strings.Builder
	fmt.Fprintf(&text, "#define THREADS %d\n#define SIZE %d\n#define DENSE %t\n", unit.Threads, unit.Size, unit.Dense)
	names := slices.Clone(common)
	for _, match := range include.FindAllStringSubmatch(c.files[unit.File+".cu"], -1) {
		names = append(names, match[1])
	}
	for _, name := range append(names, unit.File+".cu") {
		fmt.Fprintf(&text, "#line 1 %q\n%s", name, include.ReplaceAllString(c.files[name], ""))
	}
	for _, match := range kernelName.FindAllStringSubmatch(text.String(), -1) {
		image.Kernels = append(image.Kernels, match[1])
	}

	options := []string{fmt.Sprintf("--gpu-architecture=sm_%d", c.capability), "--std=c++17", "--ptxas-options=--warn-on-spills"}
	cache := cacheFile(fmt.Sprintln(c.Name, options, text.String()))
	if cached, found := readCache(cache); found {
		return cached, nil
	}

	var texts []*C.char // the source, and then the options
	for i, s := range append([]string{text.String()}, options...) {
		texts = append(texts, C.CString(s))
		defer C.free(unsafe.Pointer(texts[i]))
	}
	var output, log *C.char
	var size C.size_t
	failure := C.build(c.nvrtc, texts[0], &texts[1], C.int(len(options)), &output, &size, &log)
	defer C.free(unsafe.Pointer(output))
	defer C.free(unsafe.Pointer(log))
	if image.Log = C.GoString(log); failure != nil {
		return Image{}, fmt.Errorf("%s cannot compile %s.cu for sm_%d: %s: %s", c.Name, unit.File, c.capability, C.GoString(failure), image.Log)
	}
	image.Code = C.GoStringN(output, C.int(size))
	writeCache(cache, image)
	return image, nil
}
