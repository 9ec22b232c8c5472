//go:build cuda

package cuda

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chorus/gpu"
	"chorus/gpu/cuda/kernels"
)

// It takes the place of the kernel that adds two vectors. A lane has 16 words of each.
const fragmentsKernel = `KERNEL(add, Pair, 1) {
  if (thread_number() >= WARP) return;
  const unsigned* in = (const unsigned*)address(p.src, 0, 16 * lane_number());
  unsigned* out = (unsigned*)address(p.dst, 0, 16 * lane_number());
  float c[4];
  EACH(i, 4) c[i] = __uint_as_float(in[6 + i]);
  mma(c, in[0], in[1], in[2], in[3], in[4], in[5]);
  EACH(i, 4) out[i] = __float_as_uint(c[i]), out[4 + i] = movmatrix(in[10 + i]);
}`

// fragments.json is what the lanes of an H100 held before and after mma, and after ldmatrix
// plain and transposing. movmatrix must turn the one into the other.
func TestMatrixInstructionsDoAsAnH100Did(t *testing.T) {
	var h100 struct {
		A, B       [][]uint32
		C, D       [][]float32
		Plain      [][]uint32 `json:"ldmatrix"`
		Transposed [][]uint32 `json:"ldmatrix_trans"`
	}
	text, err := os.ReadFile("testdata/fragments.json")
	must(t, err)
	must(t, json.Unmarshal(text, &h100))
	words := func(before []uint32, floats []float32, after []uint32) []float32 {
		lane := make([]float32, 16)
		for i, word := range slices.Concat(before, make([]uint32, len(floats)), after) {
			lane[i] = math.Float32frombits(word)
		}
		copy(lane[len(before):], floats)
		return lane
	}
	var in, want []float32
	for lane := range 32 {
		in = append(in, words(slices.Concat(h100.A[lane], h100.B[lane]), h100.C[lane], h100.Plain[lane])...)
		want = append(want, words(nil, h100.D[lane], h100.Transposed[lane])...)
	}

	device := openWithSource(t, "optimizer.cu", func(string) string { return fragmentsKernel })
	got := make([]float32, len(want))
	out := upload(t, device, gpu.Floats(got))
	device.Add(out, upload(t, device, gpu.Floats(in)))
	device.Copy(gpu.Floats(got), out)
	must(t, device.Record().Wait())
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestWrongTensorCoresAreNotUsed(t *testing.T) {
	if device := open(t, 0); !device.tiles && device.Info().BFloat16 {
		t.Fatal("the tensor cores are not used as they are")
	}
	device := openWithSource(t, "tiles.cuh", func(source string) string { return "#define movmatrix(pair) (pair)\n" + source })
	if device.tiles || !strings.HasSuffix(device.Info().Arithmetic, "/plain-attention") {
		t.Errorf("a kernel that does not transpose is used by %s", device.Info().Arithmetic)
	}
}

// openWithSource opens the first card with one file of kernels changed.
func openWithSource(t *testing.T, name string, change func(source string) string) *Device {
	t.Helper()
	if !open(t, 0).Info().BFloat16 {
		t.Skip("the card is older than Ampere")
	}
	folder := t.TempDir()
	must(t, os.CopyFS(folder, kernels.Source()))
	source, err := os.ReadFile(filepath.Join(folder, name))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(folder, name), []byte(change(string(source))), 0o600))
	t.Setenv(kernels.FolderVariable, folder)
	compilers.Clear()
	t.Cleanup(compilers.Clear)
	return open(t, 0)
}
