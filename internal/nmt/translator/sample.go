package translator

import (
	"context"
	"slices"

	"chorus/internal/nmt/search"
)

// Sampling draws translations instead of searching for them.
type Sampling struct {
	Seed        uint64
	Temperature float64
}

// sample translates each line NBest times, under a key for the line's number and the draw's.
func (t *Translator) sample(ctx context.Context, lines []Line, options Options) ([][]Translation, error) {
	draws := options.NBest
	var repeated []Line
	var keys []uint64
	for i, line := range lines {
		key := search.Subkey(options.Sampling.Seed, options.FirstLine+int64(i))
		for n := range draws {
			repeated, keys = append(repeated, line), append(keys, search.Subkey(key, int64(n)))
		}
	}
	options.NBest = 1
	drawn, err := t.translateLines(ctx, repeated, keys, options)
	if err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(slices.Concat(drawn...), draws)), nil
}
