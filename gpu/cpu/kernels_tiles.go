//go:build amd64 || arm64

package cpu

type stripKernel func(dst, src *float32, dstStride, srcStride, rows, cols int)

// transposeStrips leaves to Go the columns past the last multiple of 4.
func transposeStrips(strip stripKernel) func(dst, src []float32, dstStride, srcStride, rows, cols int) {
	return func(dst, src []float32, dstStride, srcStride, rows, cols int) {
		whole := cols &^ 3
		for r := 0; r < rows && whole > 0; r += transposeRows {
			strip(&dst[r], &src[r*srcStride], dstStride, srcStride, rows-r, whole)
		}
		if whole < cols {
			transposeGo(dst[whole*dstStride:], src[whole:], dstStride, srcStride, rows, cols-whole)
		}
	}
}
