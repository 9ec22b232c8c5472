package read

import (
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// Size cannot tell a real corpus from a file that is made to fill a disk, but text shrinks 3 to 50 times.
const (
	maxExpansion   = 500
	freeBytes      = 16 << 20 // may come out before the expansion counts
	maxWindowBytes = 128 << 20
)

var errExpansion = fmt.Errorf("it expands past the limit of %d times its size: if it is a real corpus, unpack it first", maxExpansion)

var compressions = []struct {
	name, extension string
	magic           []string
	open            func(io.Reader) (io.Reader, error)
}{
	{"gzip", ".gz", []string{"\x1f\x8b"}, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	// pzstd begins with a skippable frame. With no concurrency the decoder starts no goroutine, and needs no closing.
	{"zstd", ".zst", []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecoderMaxMemory(maxWindowBytes))
	}},
	{"xz", ".xz", []string{"\xfd7zXZ\x00"}, func(r io.Reader) (io.Reader, error) {
		return xz.ReaderConfig{DictCap: maxWindowBytes}.NewReader(r)
	}},
	{"bzip2", ".bz2", bzip2Magic(), func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
}

// bzip2Magic includes the mark of the first block, or of the end, since a text could begin with the rest.
func bzip2Magic() (magic []string) {
	for level := 1; level <= 9; level++ {
		magic = append(magic, fmt.Sprintf("BZh%d1AY&SY", level), fmt.Sprintf("BZh%d\x17rE8P\x90", level))
	}
	return magic
}

// decompress undoes the compression that the first bytes name, if any.
func decompress(ctx context.Context, raw io.Reader, l location) (*bufio.Reader, error) {
	packed := &watchedReader{ctx: ctx, in: raw}
	if l.entry != nil {
		packed.format = l.entry.format
	}
	in := buffered(packed)
	head, _ := in.Peek(10)
	for _, c := range compressions {
		if !hasPrefix(head, c.magic...) {
			continue
		}
		unpacked, err := c.open(in)
		if err != nil {
			return nil, explainDamage(c.name, err)
		}
		limit := func() int64 { return freeBytes + maxExpansion*(packed.count-int64(in.Buffered())) }
		if l.entry != nil {
			limit = func() int64 { return l.entry.maxBytes }
		}
		return buffered(&watchedReader{ctx: ctx, in: unpacked, format: c.name, limit: limit}), nil
	}
	return in, nil
}

// watchedReader counts bytes, explains a decompressor's errors, and repeats its first error, which Peek would lose.
type watchedReader struct {
	ctx    context.Context
	in     io.Reader
	format string       // of the compression that in undoes, or empty
	limit  func() int64 // of count, or nil
	count  int64
	err    error
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	if w.err != nil {
		return 0, w.err
	}
	n, w.err = w.in.Read(p)
	switch w.count += int64(n); {
	case w.limit != nil && w.count > w.limit():
		w.err = errExpansion
	case w.err != nil && w.err != io.EOF && w.format != "": //nolint:errorlint // a wrapped EOF is damage
		w.err = explainDamage(w.format, w.err)
	}
	return n, w.err
}

func explainDamage(format string, err error) error {
	var dictionary *lzma.ErrDictSize
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) || errors.As(err, &dictionary) {
		return fmt.Errorf("its %s window is larger than the limit of %d MiB: unpack it into a pipe, and give - as the file", format, maxWindowBytes>>20)
	}
	if errors.Is(err, errChanged) {
		return err
	}
	// The cause is not wrapped, lest an EOF in it pass for the end of the file.
	return fmt.Errorf("the %s file is damaged or cut short, so fetch it again: %s", format, err.Error())
}

// catchDamage turns a panic of a format's library, which a damaged file can cause, into an error. It must be deferred.
func catchDamage(format string, err *error) {
	if cause := recover(); cause != nil {
		*err = explainDamage(format, fmt.Errorf("%v", cause))
	}
}
