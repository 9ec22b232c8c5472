// Package ps is the parameter server as plain structs. A component's weights are
// one flat vector, cut into shards of whole blocks. No result depends on where
// the cuts fall or on the order in which gradients arrive.
package ps

// Block is the number of weights whose squared gradients are summed together.
const Block = 1 << 14

// A Range is the part of a flat vector from From up to, but not including, To.
type Range struct {
	From, To int
}

// Len is the number of weights in the range.
func (r Range) Len() int { return r.To - r.From }

// Ranges cuts size weights into nearly equal shards of whole blocks. There are
// fewer shards than asked for if there are fewer blocks.
func Ranges(size, shards int) []Range {
	total := blocks(size)
	ranges := make([]Range, min(shards, total))
	for i := range ranges {
		ranges[i] = Range{i * total / len(ranges) * Block, min((i+1)*total/len(ranges)*Block, size)}
	}
	return ranges
}

func blocks(size int) int { return (size + Block - 1) / Block }
