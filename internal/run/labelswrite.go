package run

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
)

// WriteTopicLabels stores the component of every pair, all at once and in bounded memory.
// It calls label for data.Train and then for data.Dev, which must emit their labels in
// order. A component that is left with no training pair gets every other pair of the largest.
func (t *Term) WriteTopicLabels(ctx context.Context, data *store.Data, components int,
	label func(ctx context.Context, pairs *store.Pairs, emit func(labels []uint8) error) error,
) error {
	if components < 1 || components > maxTopics {
		return fmt.Errorf("topic labels allow from 1 to %d components, not %d: change --components", maxTopics, components)
	}
	if data.Train.Len() < int64(components) {
		return fmt.Errorf("%d training pairs are too few for %d components: give more pairs or fewer components", data.Train.Len(), components)
	}
	header := labelsHeader{Version: formatVersion, Components: int64(components), Corpus: xxh3.HashString128(data.Fingerprint).Bytes()}
	writeDraft := func(file io.Writer) error {
		hash := xxh3.New()
		out := bufio.NewWriter(io.MultiWriter(file, hash))
		for list, pairs := range []*store.Pairs{data.Train, data.Dev} {
			sizes, count := make([]int64, components), int64(0)
			err := label(ctx, pairs, func(labels []uint8) error {
				for _, z := range labels {
					if int(z) >= components {
						return fmt.Errorf("pair %d was given topic %d, but there are only %d", count, z, components)
					}
					sizes[z]++
					count++
				}
				_, err := out.Write(labels)
				return errors.Join(ctx.Err(), err)
			})
			if err != nil {
				return err
			}
			if count != pairs.Len() {
				return fmt.Errorf("%d topic labels were given for %d pairs", count, pairs.Len())
			}
			if list == 0 {
				copy(header.Sizes[:], sizes)
			}
		}
		err := out.Flush()
		header.Draft = hash.Sum64()
		return err
	}
	return t.write(func(f *fence) error {
		// The sizes decide the final labels, so the labels wait in a draft until all are known.
		return f.WithScratch(func(draft string) error {
			if err := disk.Create(f, draft, 0, writeDraft); err != nil {
				return err
			}
			return f.WriteFile(labelsFile, 0, func(file io.Writer) error { return writeLabels(ctx, file, header, draft, data) })
		})
	})
}

// A gift hands every other pair of one component to another.
type gift struct {
	from, to uint8
	due      bool
}

// fillEmpty returns the gifts that leave no component empty, and changes sizes to match.
func fillEmpty(sizes []int64) (gifts []gift) {
	for z := range sizes {
		if sizes[z] == 0 {
			largest := slices.Index(sizes, slices.Max(sizes))
			sizes[z] = sizes[largest] / 2
			sizes[largest] -= sizes[z]
			gifts = append(gifts, gift{from: uint8(largest), to: uint8(z)})
		}
	}
	return gifts
}

// give returns the final label of the next pair.
func give(gifts []gift, z uint8) uint8 {
	for i := range gifts {
		if g := &gifts[i]; g.from == z {
			if g.due {
				z = g.to
			}
			g.due = !g.due
		}
	}
	return z
}

func writeLabels(ctx context.Context, file io.Writer, header labelsHeader, draftPath string, data *store.Data) error {
	draft, err := os.Open(draftPath)
	if err != nil {
		return err
	}
	defer func() { _ = draft.Close() }() // it was only read
	in, out := bufio.NewReaderSize(draft, 64<<10), bufio.NewWriterSize(file, 64<<10)

	gifts := fillEmpty(header.Sizes[:header.Components])
	body, err := binary.Append(nil, binary.LittleEndian, header)
	if err != nil {
		return err
	}
	seed := xxh3.Hash(body)
	_, _ = out.Write(binary.LittleEndian.AppendUint64(append([]byte(labelsMagic), body...), seed)) // Flush repeats the error

	var block []byte
	for _, left := range []int64{data.Train.Len(), data.Dev.Len()} {
		gifts, before := slices.Clone(gifts), make([]uint64, header.Components)
		for ; left > 0; left -= blockPairs {
			block = append(block[:0], make([]byte, blockPairs)...)
			labels := block[:min(left, blockPairs)]
			if _, err := io.ReadFull(in, labels); err != nil || ctx.Err() != nil {
				return errors.Join(err, ctx.Err())
			}
			if int64(slices.Max(labels)) >= header.Components {
				return disk.Damaged(draftPath, "it is not as it was written")
			}
			for _, count := range before {
				block = binary.LittleEndian.AppendUint64(block, count)
			}
			for i := range labels {
				block[i] = give(gifts, block[i])
				before[block[i]]++
			}
			seed++
			if _, err := out.Write(binary.LittleEndian.AppendUint64(block, xxh3.HashSeed(block, seed))); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
