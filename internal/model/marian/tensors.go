package marian

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chorus/gpu"
	"chorus/internal/model/safetensors"
)

const (
	safetensorsFile = "model.safetensors"
	torchFile       = "pytorch_model.bin"
)

// A numberType is a way to store a weight. Its zero value stands for any that Chorus does not read.
type numberType struct {
	bytes  int
	decode func([]byte) float32
}

// numberTypes has the names of safetensors.
var numberTypes = map[string]numberType{
	"F32":  {4, func(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }},
	"F16":  {2, func(b []byte) float32 { return fromFloat16(binary.LittleEndian.Uint16(b)) }},
	"BF16": {2, func(b []byte) float32 { return gpu.FromBFloat16(binary.LittleEndian.Uint16(b)) }},
}

// fromFloat16 is here because gopickle's conversion is wrong for subnormal numbers.
func fromFloat16(bits uint16) float32 {
	// As a float32 these bits have an exponent that is too low by the difference of the biases, 127 - 15.
	sign, rest := uint32(bits>>15)<<31, uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		rest |= 0x7f800000
	}
	return math.Float32frombits(sign|rest) * 0x1p112
}

// A storage is a run of numbers in a file, of which tensors are views.
type storage struct {
	kind         string
	start, bytes int64
}

// A tensor is as its file describes it, so nothing in it is trusted.
type tensor struct {
	*storage
	offset         int
	shape, strides []int // strides is nil for the order of rows
}

// A tensorFile reads tensors on demand.
type tensorFile struct {
	*os.File
	size    int64
	tensors map[string]tensor
}

// openTensors prefers safetensors, as transformers does.
func openTensors(dir string) (*tensorFile, error) {
	index := indexSafetensors
	file, err := os.Open(filepath.Join(dir, safetensorsFile))
	if errors.Is(err, fs.ErrNotExist) {
		index = indexTorch
		file, err = os.Open(filepath.Join(dir, torchFile))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has neither %s nor %s: have transformers save the weights as one file", dir, safetensorsFile, torchFile)
	} else if err != nil {
		return nil, err
	}
	f := &tensorFile{File: file, tensors: map[string]tensor{}}
	if err := f.list(index); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", file.Name(), err), file.Close())
	}
	return f, nil
}

func (f *tensorFile) list(index func(*io.SectionReader) (map[string]tensor, error)) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	f.size = info.Size()
	whole := io.NewSectionReader(f, 0, f.size)
	if head, _ := readAt(whole, 0, 64); bytes.Contains(head, []byte("git-lfs")) {
		return errors.New("it is a Git LFS pointer, not the weights: fetch them with git lfs pull")
	}
	tensors, err := index(whole)
	if err != nil {
		return fmt.Errorf("cannot read it as a model's weights (%.200s): download or save it again", err.Error())
	}
	for name, t := range tensors {
		if t.start < 0 || t.bytes < 0 || t.bytes > f.size-t.start {
			return errors.New("it is cut short: download or save it again")
		}
		f.tensors[strings.TrimPrefix(name, modelPrefix)] = t
	}
	return nil
}

func indexSafetensors(file *io.SectionReader) (map[string]tensor, error) {
	entries, start, err := safetensors.ReadHeader(file)
	tensors := map[string]tensor{}
	for name, entry := range entries {
		from, to := entry.Offsets[0], entry.Offsets[1]
		tensors[name] = tensor{storage: &storage{entry.Type, start + from, to - from}, shape: entry.Shape}
	}
	return tensors, err
}

// readAt returns up to limit bytes.
func readAt(file *io.SectionReader, start, limit int64) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(file, start, limit))
}

func (f *tensorFile) has(name string) bool { return f.tensors[name].storage != nil }

// expect checks that a vector or matrix is there, has this shape and lies within its storage.
func (f *tensorFile) expect(name string, shape ...int) error {
	t := f.tensors[name]
	switch {
	case !f.has(name):
		return fmt.Errorf("it lacks %s, which %s calls for", name, configFile)
	case !slices.Equal(t.shape, shape):
		return fmt.Errorf("%s has the shape %v, but %s calls for %v", name, t.shape, configFile, shape)
	case numberTypes[t.kind].bytes == 0:
		return fmt.Errorf("%s holds numbers of type %.20q: save the model in float32, float16 or bfloat16", name, t.kind)
	}
	rows, cols, rowStride, colStride := t.grid()
	// In float64 the products cannot overflow.
	last := float64(t.offset) + float64(rows-1)*float64(rowStride) + float64(cols-1)*float64(colStride)
	if stored := float64(t.bytes / int64(numberTypes[t.kind].bytes)); min(t.offset, rowStride, colStride) < 0 || last >= stored || float64(rows)*float64(cols) > stored {
		return fmt.Errorf("%s has fewer values than its shape needs: download or save the file again", name)
	}
	return nil
}

func (t tensor) grid() (rows, cols, rowStride, colStride int) {
	rows, cols = 1, t.shape[len(t.shape)-1]
	if len(t.shape) == 2 {
		rows = t.shape[0]
	}
	if t.strides == nil {
		return rows, cols, cols, 1
	}
	return rows, cols, t.strides[0], t.strides[len(t.strides)-1]
}

// read returns the values, row by row, of a tensor that expect has passed.
func (f *tensorFile) read(name string) ([]float32, error) {
	t := f.tensors[name]
	kind := numberTypes[t.kind]
	rows, cols, rowStride, colStride := t.grid()
	stored := make([]byte, ((rows-1)*rowStride+(cols-1)*colStride+1)*kind.bytes)
	if _, err := f.ReadAt(stored, t.start+int64(t.offset*kind.bytes)); err != nil {
		return nil, err
	}
	values := make([]float32, 0, rows*cols)
	for row := range rows {
		for col := range cols {
			value := kind.decode(stored[(row*rowStride+col*colStride)*kind.bytes:])
			if name == outputBias {
				value = max(value, bannedBias) // -Inf is a way to ban a token
			}
			if value-value != 0 {
				return nil, fmt.Errorf("%s holds %v: the file is damaged, or its training diverged", name, value)
			}
			values = append(values, value)
		}
	}
	return values, nil
}
