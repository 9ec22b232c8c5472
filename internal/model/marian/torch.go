package marian

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"

	"chorus/internal/model/safetensors"
)

// A file of torch.save is a pickled dictionary of tensors, and their storages. gopickle builds
// only the values that findClass offers, and runs nothing. Its package for PyTorch is passed
// over, since that allocates whatever a file claims.

var storageKinds = map[string]string{"torch.FloatStorage": "F32", "torch.HalfStorage": "F16", "torch.BFloat16Storage": "BF16"}

type storages map[string]*storage

func indexTorch(file *io.SectionReader) (tensors map[string]tensor, err error) {
	// gopickle panics at some malformed pickles, and so do the type assertions in this file.
	defer func() {
		if recover() != nil {
			tensors, err = nil, errors.New("it is not a dictionary of tensors")
		}
	}()
	head, err := readAt(file, 0, safetensors.MaxHeaderBytes)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("PK")) {
		return storages{}.indexZip(file)
	}
	return storages{}.indexLegacy(file, head)
}

// indexZip reads the format of PyTorch 1.6 and later: NAME/data.pkl, and NAME/data/KEY for each storage.
func (s storages) indexZip(file *io.SectionReader) (map[string]tensor, error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, err
	}
	records := map[string]storage{}
	for _, record := range archive.File {
		start, err := record.DataOffset()
		if err != nil {
			return nil, err
		}
		if _, name, _ := strings.Cut(record.Name, "/"); record.Method == zip.Store {
			records[name] = storage{start: start, bytes: int64(record.UncompressedSize64)}
		}
	}
	index, ok := records["data.pkl"]
	if !ok {
		return nil, errors.New("it is a zip file that torch.save did not write")
	}
	if order, _ := readAt(file, records["byteorder"].start, min(records["byteorder"].bytes, 8)); string(order) == "big" {
		return nil, errors.New("it is big-endian")
	}
	text, err := readAt(file, index.start, min(index.bytes, safetensors.MaxHeaderBytes))
	if err != nil {
		return nil, err
	}
	dictionary, _, err := s.unpickle(text)
	if err != nil {
		return nil, err
	}
	for key, stored := range s {
		record := records["data/"+key]
		stored.start, stored.bytes = record.start, record.bytes
	}
	return tensorsIn(dictionary), nil
}

// indexLegacy reads five pickles: a magic number, a version, facts of the system, the dictionary
// and the storages' keys. Each storage then follows its count of values.
func (s storages) indexLegacy(file *io.SectionReader, head []byte) (_ map[string]tensor, err error) {
	var values [5]any
	rest := head
	for i := range values {
		if values[i], rest, err = s.unpickle(rest); err != nil {
			return nil, err
		}
	}
	const countBytes = 8 // before the values of each storage
	at := int64(len(head) - len(rest))
	for _, key := range *values[4].(*types.List) {
		var count int64
		if err := binary.Read(io.NewSectionReader(file, at, countBytes), binary.LittleEndian, &count); err != nil {
			return nil, errors.New("it is cut short")
		}
		stored := s[key.(string)]
		stored.start, stored.bytes = at+countBytes, count*int64(numberTypes[stored.kind].bytes)
		at = stored.start + stored.bytes
	}
	return tensorsIn(values[3]), nil
}

func tensorsIn(dictionary any) map[string]tensor {
	tensors := map[string]tensor{}
	if ordered, ok := dictionary.(*types.OrderedDict); ok {
		for name, entry := range ordered.Map {
			tensors[name.(string)] = entry.Value.(tensor)
		}
		return tensors
	}
	for _, entry := range *dictionary.(*types.Dict) {
		tensors[entry.Key.(string)] = entry.Value.(tensor)
	}
	return tensors
}

func (s storages) unpickle(text []byte) (value any, rest []byte, err error) {
	length, err := pickleLength(text)
	if err != nil {
		return nil, nil, err
	}
	u := pickle.NewUnpickler(bytes.NewReader(text[:length]))
	u.FindClass = findClass
	u.PersistentLoad = func(id any) (any, error) {
		fields := *id.(*types.Tuple) // "storage", its class, its key, its device and its count
		key := fields[2].(string)
		if s[key] == nil {
			s[key] = &storage{kind: fields[1].(string)}
		}
		return s[key], nil
	}
	value, err = u.Load()
	return value, text[length:], err
}

type constructor func(args ...any) any

func (c constructor) Call(args ...any) (any, error) { return c(args...), nil }

func findClass(module, name string) (any, error) {
	switch name = module + "." + name; {
	case storageKinds[name] != "":
		return storageKinds[name], nil
	case name == "torch._utils._rebuild_parameter":
		return constructor(func(args ...any) any { return args[0] }), nil
	case name == "torch._utils._rebuild_tensor_v2":
		return constructor(func(args ...any) any {
			shape := integers(args[2])
			return tensor{args[0].(*storage), args[1].(int), shape, integers(args[3])[:len(shape)]}
		}), nil
	}
	return nil, fmt.Errorf("it calls for %.60q, but may hold only tensors of float32, float16 or bfloat16", name)
}

func integers(tuple any) (values []int) {
	for _, value := range *tuple.(*types.Tuple) {
		values = append(values, value.(int))
	}
	return values
}

// pickleLength finds the end of a pickle in the instructions that torch.save uses. So every length
// in it is known to be true before gopickle allocates that much.
func pickleLength(text []byte) (int, error) {
	for at := 0; at < len(text); {
		code, rest := text[at], text[at+1:]
		switch at++; code {
		case '.':
			return at, nil
		case '(', ')', ']', '}', 'N', 'Q', 'R', 'a', 'b', 'e', 's', 't', 'u', 0x85, 0x86, 0x87, 0x88, 0x89:
		case 0x80, 'K', 'h', 'q':
			at++
		case 'M':
			at += 2
		case 'J', 'j', 'r':
			at += 4
		case 0x8a, 'U':
			at += 1 + int(rest[0])
		case 'X':
			at += 4 + int(binary.LittleEndian.Uint32(rest))
		case 'c': // a module and a name, on a line each
			lines := bytes.SplitN(rest, []byte("\n"), 3)
			at += len(rest) - len(lines[2])
		default:
			return 0, fmt.Errorf("it has the pickle instruction %#x, which torch.save does not write for weights", code)
		}
	}
	return 0, errors.New("it is cut short")
}
