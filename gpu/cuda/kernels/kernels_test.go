//go:build cuda

package kernels

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chorus/gpu/cuda/library"
)

// These tests need NVIDIA's own NVRTC, but no card.

// hot are the units that the presets use in bfloat16.
var hot = []Unit{
	{"memory", 128, 0, false}, {"optimizer", 128, 0, false}, {"embed", 128, 0, true}, {"sums", 128, 0, true}, {"bags", 128, 0, false},
	{"linear", 128, 0, true}, {"linear", 128, 1, true}, {"linear", 128, 2, true},
	{"norm", 128, 16, true}, {"norm", 128, 64, true}, {"norm", 128, 128, true},
	{"crossentropy", 128, 0, true}, {"crossentropy", 512, 0, true}, {"topk", 128, 0, true}, {"topk", 512, 0, true},
	{"tiles", 128, 32, true}, {"tiles", 128, 64, true}, {"tiles", 256, 64, true}, {"tilesbackward", 128, 32, true}, {"tilesbackward", 128, 64, true},
}

var others = []Unit{
	{"attention", 128, 0, false}, {"embed", 128, 0, false}, {"sums", 128, 0, false}, {"linear", 128, 2, false},
	{"norm", 128, 256, false}, {"crossentropy", 128, 0, false}, {"topk", 128, 0, false}, {"bags", 128, 0, false}, // the last for Turing too
}

func TestMain(m *testing.M) {
	cache, err := os.MkdirTemp("", "chorus-kernels-")
	if err != nil || os.Setenv("XDG_CACHE_HOME", cache) != nil {
		panic("cannot make a cache folder")
	}
	defer func() { _ = os.RemoveAll(cache) }()
	m.Run()
}

func newCompiler(t *testing.T, capability int) *Compiler {
	t.Helper()
	compiler, err := NewCompiler(capability, library.Newest)
	if err != nil {
		t.Fatal(err)
	}
	return compiler
}

func TestEveryKernelCompilesAndNoHotOneSpills(t *testing.T) {
	all := slices.Concat(hot, others)
	for name := range newCompiler(t, 90).files {
		if file, ok := strings.CutSuffix(name, ".cu"); ok && !slices.ContainsFunc(all, func(u Unit) bool { return u.File == file }) {
			t.Errorf("%s is not tested", name)
		}
	}
	// Turing stands for the cards that have no bfloat16.
	for capability, units := range map[int][]Unit{75: others, 80: hot, 90: append(all, Unit{"tiles", 128, 128, true}, Unit{"tilesbackward", 128, 128, true})} {
		t.Run(fmt.Sprintf("sm_%d", capability), func(t *testing.T) {
			t.Parallel()
			compiler := newCompiler(t, capability)
			for _, unit := range units {
				image, err := compiler.Compile(unit)
				if err != nil {
					t.Fatal(err)
				}
				// debug/elf refuses a cubin's version, so the header is read here.
				if !strings.HasPrefix(image.Code, elf.ELFMAG) || elf.Machine(image.Code[18]) != elf.EM_CUDA || len(image.Kernels) == 0 {
					t.Fatalf("the image of %v is no cubin with kernels", unit)
				}
				for _, name := range image.Kernels {
					if !strings.Contains(image.Code, ".text."+name+"\x00") {
						t.Errorf("the image of %v has no code for %s", unit, name)
					}
				}
				if slices.Contains(hot, unit) && strings.Contains(image.Log, "spill") {
					t.Errorf("%v: %s", unit, image.Log)
				}
			}
		})
	}
}

func TestAnUnknownCardIsNamed(t *testing.T) {
	if _, err := newCompiler(t, 11).Compile(hot[0]); err == nil || !strings.Contains(err.Error(), "sm_11") {
		t.Fatalf("got %v", err)
	}
}

func TestTheCacheGivesOnlyWholeImages(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	compile := func() string {
		image, err := newCompiler(t, 90).Compile(hot[0])
		if err != nil {
			t.Fatal(err)
		}
		return image.Code
	}
	want := compile()
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(cacheFile("")), "*"))
	if len(files) != 1 {
		t.Fatalf("the cache holds %v", files)
	}
	writeCache(files[0], Image{Code: elf.ELFMAG + "planted"})
	if compile() != elf.ELFMAG+"planted" {
		t.Error("the cache is not read")
	}
	data, _ := os.ReadFile(files[0])
	if err := os.WriteFile(files[0], []byte(strings.Replace(string(data), "planted", "damaged", 1)), 0o600); err != nil || compile() != want {
		t.Errorf("a damaged image is not compiled again: %v", err)
	}
}

func TestSourceFromAFolder(t *testing.T) {
	builtIn, folder := newCompiler(t, 90).Name, t.TempDir()
	if err := os.CopyFS(folder, Source()); err != nil {
		t.Fatal(err)
	}
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv(FolderVariable, folder)

	// It holds more numbers than it has registers, so this shows that a spill is reported too.
	write("memory.cu", `KERNEL(greedy, Pair, 16) {
  float x[96];
  EACH(i, 96) x[i] = *(volatile float*)address(p.src, i, threadIdx.x);
  EACH(i, 96) *(volatile float*)address(p.dst, i, threadIdx.x) = x[95 - i];
}`)
	compiler := newCompiler(t, 90)
	image, err := compiler.Compile(hot[0])
	if err != nil || !slices.Equal(image.Kernels, []string{"greedy"}) || !strings.Contains(image.Log, "spill") || compiler.Name == builtIn {
		t.Errorf("%s gave the kernels %v, the log %q and %v", compiler.Name, image.Kernels, image.Log, err)
	}

	write("params.h", "")
	if _, err := NewCompiler(90, library.Newest); err == nil || !strings.Contains(err.Error(), "params.h") {
		t.Errorf("another params.h gave %v", err)
	}
}
