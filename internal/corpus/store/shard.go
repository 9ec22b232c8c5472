package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/edsrzf/mmap-go"
	"github.com/zeebo/xxh3"
)

const (
	trainName, devName = "train", "dev"

	magic = "CHORUSD" + string(rune(Version))

	checksumSize, offsetSize, hashSize = 4, 8, 8

	// continuesMark is the id of EOS, which no pair holds.
	continuesMark = 0
)

func shardPath(dir, name string, number int) string {
	return filepath.Join(dir, fmt.Sprintf("%s-%05d.pairs", name, number))
}

// shard is one file of pairs, mapped into memory.
type shard struct {
	path    string
	bytes   mmap.MMap
	offsets int64 // where the records end and their offsets start
	// first is the number of its first pair in its folder, and start in a list that may join several.
	first, start int64
}

func openShard(path string, entry shardEntry, first, pairs int64) (*shard, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // the mapping outlives the descriptor
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != entry.Bytes {
		return nil, damaged(path, fmt.Sprintf("it has %d bytes in place of %d", info.Size(), entry.Bytes))
	}
	s := &shard{path: path, first: first, start: first, offsets: entry.Bytes - hashSize - (pairs+1)*offsetSize}
	if pairs > entry.Bytes || s.offsets < int64(len(magic)) {
		return nil, damaged(path, "it is too short for its pairs")
	}
	var head [len(magic)]byte
	var tail [hashSize]byte
	_, headErr := file.ReadAt(head[:], 0)
	_, tailErr := file.ReadAt(tail[:], entry.Bytes-hashSize)
	if err := errors.Join(headErr, tailErr); err != nil {
		return nil, err
	}
	if string(head[:]) != magic || formatHash(binary.LittleEndian.Uint64(tail[:])) != entry.Hash {
		return nil, damaged(path, "it is not the shard that the manifest lists")
	}
	if s.bytes, err = mmap.Map(file, mmap.RDONLY, 0); err != nil {
		return nil, fmt.Errorf("map %s into memory: %w", path, err)
	}
	return s, nil
}

// A record is a pair, and whether it is in the same document as the one before.
type record struct {
	Pair
	continues bool
}

// read returns the record at a place in the shard.
func (s *shard) read(place int64) (_ record, ok bool) {
	// Touching a mapped page faults if the disk fails or the file was cut short after Open.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, fault := cause.(interface{ Addr() uintptr }); cause != nil && !fault {
			panic(cause)
		}
	}()
	offsets := s.bytes[s.offsets+place*offsetSize:]
	start, end := binary.LittleEndian.Uint64(offsets), binary.LittleEndian.Uint64(offsets[offsetSize:])
	if start > end || end > uint64(s.offsets) {
		return record{}, false
	}
	return parseRecord(s.bytes[start:end], s.first+place)
}

func appendRecord(out []byte, r record, number int64) []byte {
	start := len(out)
	out = binary.AppendUvarint(out, uint64(len(r.Source)))
	for _, side := range [][]int32{r.Source, r.Target} {
		for _, id := range side {
			out = binary.AppendUvarint(out, uint64(id))
		}
	}
	if r.continues {
		out = append(out, continuesMark)
	}
	return binary.LittleEndian.AppendUint32(out, recordChecksum(out[start:], number))
}

func parseRecord(stored []byte, number int64) (record, bool) {
	if len(stored) <= checksumSize {
		return record{}, false
	}
	body := stored[:len(stored)-checksumSize]
	if binary.LittleEndian.Uint32(stored[len(body):]) != recordChecksum(body, number) {
		return record{}, false
	}
	continues := len(body) > 1 && body[len(body)-1] == continuesMark
	if continues {
		body = body[:len(body)-1]
	}
	numbers := make([]int32, 0, len(body))
	for len(body) > 0 {
		value, size := binary.Uvarint(body)
		if size <= 0 || value > math.MaxInt32 {
			return record{}, false
		}
		numbers, body = append(numbers, int32(value)), body[size:]
	}
	sourceLength, ids := int(numbers[0]), numbers[1:]
	if sourceLength > len(ids) {
		return record{}, false
	}
	return record{Pair{Source: ids[:sourceLength:sourceLength], Target: ids[sourceLength:]}, continues}, true
}

func recordChecksum(body []byte, number int64) uint32 {
	return uint32(xxh3.HashSeed(body, uint64(number)))
}
