// Package safetensors reads and writes Hugging Face's format for tensors. A file is a little-endian uint64, a JSON
// header of that length, and the tensors' little-endian values without gaps.
package safetensors

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unsafe"
)

const (
	// Float32 is the type of all values that Write stores.
	Float32 = "F32"
	// Float32Bytes is the size of one.
	Float32Bytes = 4
	// MaxHeaderBytes bounds the list of a file's tensors. That of the deepest model is under 2 MiB.
	MaxHeaderBytes = 4 << 20

	lengthBytes = 8
	metadataKey = "__metadata__"
)

// ErrNoHeader marks a file that does not begin as a safetensors file does.
var ErrNoHeader = errors.New("it has no safetensors header")

// An Entry is what a header says of a tensor, so nothing in it is trusted.
type Entry struct {
	Type  string `json:"dtype"`
	Shape []int  `json:"shape"`
	// Offsets bound its bytes, counted from the end of the header.
	Offsets [2]int64 `json:"data_offsets"`
}

// ReadHeader reads up to the first value, and returns the tensors by name and the place of that value.
func ReadHeader(r io.Reader) (entries map[string]Entry, start int64, _ error) {
	var length int64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return nil, 0, err
	}
	if length < 0 || length > MaxHeaderBytes {
		return nil, 0, ErrNoHeader
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return nil, 0, err
	}
	var raw map[string]json.RawMessage
	err := json.Unmarshal(text, &raw)
	delete(raw, metadataKey) // whose keys are the writer's own
	entries = map[string]Entry{}
	for name, text := range raw {
		var entry Entry
		err = errors.Join(err, json.Unmarshal(text, &entry))
		entries[name] = entry
	}
	if err != nil {
		return nil, 0, ErrNoHeader
	}
	return entries, lengthBytes + length, nil
}

// A Tensor gives its values when they are due, so that one tensor is held at a time.
type Tensor struct {
	Name   string
	Shape  []int
	Values func() ([]float32, error)
}

// Len returns the number of its values.
func (t Tensor) Len() int {
	count := 1
	for _, size := range t.Shape {
		count *= size
	}
	return count
}

// Write writes a whole file, with the values in the order of tensors. metadata may be nil.
func Write(w io.Writer, metadata map[string]string, tensors []Tensor) error {
	entries := map[string]any{}
	if metadata != nil {
		entries[metadataKey] = metadata
	}
	var offset int64
	for _, t := range tensors {
		end := offset + Float32Bytes*int64(t.Len())
		entries[t.Name], offset = Entry{Float32, t.Shape, [2]int64{offset, end}}, end
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	// Spaces align the values, for readers that map the file.
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...)
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	return WriteValues(w, tensors)
}

// WriteValues writes what follows the header.
func WriteValues(w io.Writer, tensors []Tensor) error {
	for _, t := range tensors {
		values, err := t.Values()
		if err != nil {
			return err
		}
		if len(values) != t.Len() {
			return fmt.Errorf("%s has %d values but needs %d", t.Name, len(values), t.Len())
		}
		if _, err := w.Write(Bytes(values)); err != nil {
			return err
		}
	}
	return nil
}

// Bytes shares memory with values. Every supported processor is little-endian, as the files are.
func Bytes[T float32 | int64](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}
