package corpus

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// Duplicates are found without the text. Each spooled pair has an entry, its hash and its ordinal, in the partition
// that the hash's first bits name. Entries stay in the order of their ordinals, so the first of a hash is the first copy.
const (
	partitionBits = 6
	partitions    = 1 << partitionBits
	// deepest is the last level at which the high half of a hash has bits left to split by.
	deepest = 64/partitionBits - 1

	hashSize, ordinalSize = 16, 8
)

type entry [hashSize + ordinalSize]byte

func newEntry(hash pairHash, ordinal int64) (e entry) {
	binary.LittleEndian.PutUint64(e[:], hash.Hi)
	binary.LittleEndian.PutUint64(e[8:], hash.Lo)
	binary.LittleEndian.PutUint64(e[hashSize:], uint64(ordinal))
	return e
}

func (e *entry) partition(level int) int {
	return int(binary.LittleEndian.Uint64(e[:]) >> (level * partitionBits) % partitions)
}

func entriesName(partition int) string { return fmt.Sprint("entries-", partition) }
func repeatsName(partition int) string { return fmt.Sprint("repeats-", partition) }

// findDuplicates turns each partition's entries into the ordinals of its repeats.
func (p *preparation) findDuplicates(ctx context.Context) error {
	p.Progress(StageDuplicates, p.Compared)
	type job struct {
		entries tape // a copy, since saving flushes the journal's
		repeats *tape
	}
	var jobs []*job
	for i := p.Resolved; i < partitions && !p.KeepDuplicates; i++ {
		entries := *p.tape(entriesName(i))
		entries.buffer = bytes.Clone(entries.buffer)
		jobs = append(jobs, &job{entries, &tape{path: p.pathOf(repeatsName(i))}})
	}
	return inOrder(ctx, p.Threads,
		func(_ context.Context, emit func(*job) error) error {
			for _, j := range jobs {
				if err := emit(j); err != nil {
					return err
				}
			}
			return nil
		},
		func(ctx context.Context, j *job) error {
			return findRepeats(ctx, &j.entries, j.repeats, 1, p.tableLimit)
		},
		func(j *job) error {
			p.discard(p.tape(entriesName(p.Resolved)))
			p.keep(j.repeats)
			p.Resolved, p.Compared = p.Resolved+1, p.Compared+j.entries.size()/int64(len(entry{}))
			p.Progress(StageDuplicates, p.Compared)
			return p.saveIfDue()
		})
}

var errTableFull = errors.New("too many distinct hashes")

// findRepeats writes, in rising order, the ordinals of the entries whose hash came before. It holds at most limit
// hashes: entries with more distinct ones are split by further bits. Copies of one pair cost no memory.
func findRepeats(ctx context.Context, entries, repeats *tape, level, limit int) error {
	seen := make(map[[hashSize]byte]struct{}, min(entries.size()/int64(len(entry{})), int64(limit)))
	err := eachEntry(ctx, entries, func(e *entry) error {
		before := len(seen)
		switch seen[[hashSize]byte(e[:])] = struct{}{}; {
		case len(seen) == before:
			return repeats.write(e[hashSize:])
		case len(seen) > limit && level <= deepest:
			return errTableFull
		}
		return nil
	})
	if !errors.Is(err, errTableFull) {
		return err
	}
	if err := repeats.erase(); err != nil {
		return err
	}
	return splitAndFindRepeats(ctx, entries, repeats, level, limit)
}

func splitAndFindRepeats(ctx context.Context, entries, repeats *tape, level, limit int) error {
	var parts, found [partitions]*tape
	for i := range parts {
		parts[i], found[i] = &tape{path: fmt.Sprint(entries.path, "-", i)}, &tape{path: fmt.Sprint(repeats.path, "-", i)}
	}
	if err := eachEntry(ctx, entries, func(e *entry) error { return parts[e.partition(level)].write(e[:]) }); err != nil {
		return err
	}
	for i := range parts {
		if err := errors.Join(findRepeats(ctx, parts[i], found[i], level+1, limit), parts[i].erase()); err != nil {
			return err
		}
	}
	merged, err := mergeOrdinals(found[:])
	var ordinal [ordinalSize]byte
	for count := 0; err == nil && merged.least() != noOrdinal; count++ {
		binary.LittleEndian.PutUint64(ordinal[:], uint64(merged.least()))
		err = errors.Join(repeats.write(ordinal[:]), merged.advance(), checkNowAndThen(ctx, count))
	}
	for _, t := range found {
		err = errors.Join(err, t.erase())
	}
	return err
}

func eachEntry(ctx context.Context, entries *tape, visit func(*entry) error) error {
	in := entries.reader(0)
	var e entry
	for count := 0; ; count++ {
		if _, err := io.ReadFull(in, e[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := errors.Join(visit(&e), checkNowAndThen(ctx, count)); err != nil {
			return err
		}
	}
}

func checkNowAndThen(ctx context.Context, count int) error {
	if count%4096 != 0 {
		return nil
	}
	return ctx.Err()
}

const noOrdinal = math.MaxInt64

// ordinals merges tapes of rising ordinals. It is sorted, and a tape that has ended stays at noOrdinal.
type ordinals []*cursor

type cursor struct {
	in      *bufio.Reader
	ordinal int64
	bytes   [ordinalSize]byte
}

func mergeOrdinals(tapes []*tape) (ordinals, error) {
	var o ordinals
	for _, t := range tapes {
		c := &cursor{in: t.reader(0)}
		if err := c.advance(); err != nil {
			return nil, err
		}
		o = append(o, c)
	}
	slices.SortFunc(o, byOrdinal)
	return o, nil
}

func (c *cursor) advance() error {
	_, err := io.ReadFull(c.in, c.bytes[:])
	c.ordinal = int64(binary.LittleEndian.Uint64(c.bytes[:]))
	if errors.Is(err, io.EOF) {
		c.ordinal, err = noOrdinal, nil
	}
	return err
}

func (o ordinals) least() int64 { return o[0].ordinal }

func (o ordinals) advance() error {
	first := o[0]
	err := first.advance()
	place, _ := slices.BinarySearchFunc(o[1:], first, byOrdinal)
	copy(o, o[1:place+1])
	o[place] = first
	return err
}

func byOrdinal(a, b *cursor) int { return cmp.Compare(a.ordinal, b.ordinal) }
