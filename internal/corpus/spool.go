package corpus

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/read"
)

// The spool holds the cleaned pairs between reading and encoding, so that the input may be a pipe and cannot change
// between the two. It is a tape of blocks, each of one corpus:
//
//	blockHead  little-endian
//	body       compressed with S2; for each pair, uvarints of its line, its document and the lengths of its sides,
//	           and then the sides
const spoolName = "spool"

type blockHead struct {
	File, Pairs, Bytes uint32
	Hash               uint64 // XXH3 of the body, seeded with the two counts
}

// A row is a pair on its way, or a row that the reader dropped, whose text is then the Source.
type row struct {
	read.Pair
	// document numbers the runs of one id in a corpus from 1. It is 0 for a pair with no id.
	document uint64
	reason   string // why it is dropped
}

func (r *row) appendTo(out []byte) []byte {
	for _, number := range []uint64{uint64(r.Line), r.document, uint64(len(r.Source)), uint64(len(r.Target))} {
		out = binary.AppendUvarint(out, number)
	}
	return append(append(out, r.Source...), r.Target...)
}

type block struct {
	blockHead
	body []byte
}

func newBlock(file, pairs int, rows []byte) block {
	b := block{blockHead{File: uint32(file), Pairs: uint32(pairs)}, s2.Encode(nil, rows)} //nolint:staticcheck // its successor would be one more module, for a temporary file
	b.Bytes, b.Hash = uint32(len(b.body)), b.checksum()
	return b
}

func (b block) checksum() uint64 { return xxh3.HashSeed(b.body, uint64(b.File)<<32|uint64(b.Pairs)) }

func (b block) size() int64 { return int64(binary.Size(b.blockHead) + len(b.body)) }

// writeTo leaves out a block with no pairs.
func (b block) writeTo(t *tape) error {
	if b.Pairs == 0 {
		return nil
	}
	head, err := binary.Append(nil, binary.LittleEndian, b.blockHead)
	return errors.Join(err, t.write(head), t.write(b.body))
}

// maxBlockBytes is far above a batch with a longest row, and keeps a damaged head from asking for gigabytes.
const maxBlockBytes = 64 << 20

func eachBlock(in io.Reader, path string, visit func(block) error) error {
	for {
		var b block
		err := binary.Read(in, binary.LittleEndian, &b.blockHead)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			b.body = make([]byte, min(b.Bytes, maxBlockBytes))
			_, err = io.ReadFull(in, b.body)
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), err == nil && b.checksum() != b.Hash:
			return damaged(path)
		case err != nil:
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
}

// rows trusts the body, which has passed its checksum. The rows share one string.
func (b block) rows() ([]row, error) {
	plain, err := s2.Decode(nil, b.body)
	if err != nil {
		return nil, err
	}
	text, at := string(plain), 0
	number := func() uint64 {
		value, size := binary.Uvarint(plain[at:])
		at += size
		return value
	}
	rows := make([]row, b.Pairs)
	for i := range rows {
		r := &rows[i]
		r.Line, r.document = int64(number()), number()
		source, target := int(number()), int(number())
		r.Source, r.Target = text[at:at+source], text[at+source:at+source+target]
		at += source + target
	}
	return rows, nil
}
