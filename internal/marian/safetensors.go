package marian

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// A safetensors file is the length of a JSON header in 8 bytes, that header, and the values.
const lengthBytes, metadataKey = 8, "__metadata__"

type headerEntry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

func indexSafetensors(file *io.SectionReader) (map[string]tensor, error) {
	var length int64
	if err := binary.Read(file, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length < 0 || length > maxIndexBytes {
		return nil, errors.New("it has no safetensors header")
	}
	var header map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(file, length)).Decode(&header); err != nil {
		return nil, err
	}
	delete(header, metadataKey)
	tensors := map[string]tensor{}
	for name, text := range header {
		var entry headerEntry
		if err := json.Unmarshal(text, &entry); err != nil {
			return nil, err
		}
		from, to := entry.Offsets[0], entry.Offsets[1]
		tensors[name] = tensor{storage: &storage{entry.Type, lengthBytes + length + from, to - from}, shape: entry.Shape}
	}
	return tensors, nil
}

// An outgoing tensor makes its values when they are due, so that one is held at a time.
type outgoing struct {
	name  string
	shape []int
	fill  func(zeros []float32)
}

func (o outgoing) count() int {
	count := 1
	for _, size := range o.shape {
		count *= size
	}
	return count
}

func writeSafetensors(path string, tensors []outgoing) error {
	entries := map[string]any{metadataKey: map[string]string{"format": "pt"}}
	var offset int64
	for _, t := range tensors {
		end := offset + 4*int64(t.count())
		entries[t.name], offset = headerEntry{"F32", t.shape, [2]int64{offset, end}}, end
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...) // to align the values
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file) // Flush reports its first error
	_, _ = out.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	for _, t := range tensors {
		values := make([]float32, t.count())
		t.fill(values)
		_ = binary.Write(out, binary.LittleEndian, values)
	}
	return errors.Join(out.Flush(), file.Close())
}
