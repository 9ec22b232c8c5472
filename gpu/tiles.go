package gpu

// TileRows is how many queries, or keys, a GPU's attention takes at once.
const TileRows = 16

// Tiles lists the tiles that an Attention's spans have, each as its span and its first
// row within that. Keys need tiles only for a backward pass. Those of long spans come first, so that none is left running alone.
func Tiles(spans []int32, backward bool) []int32 {
	const long = 4 * TileRows
	tiles := make([]int32, 0, len(spans))
	for _, wantLong := range [...]bool{true, false} {
		for n := 0; n < len(spans); n += 4 {
			queries, keys := spans[n+1], spans[n+3]
			if (max(queries, keys) > long) == wantLong {
				for first := int32(0); first < queries || (backward && first < keys); first += TileRows {
					tiles = append(tiles, int32(n/4), first)
				}
			}
		}
	}
	return tiles
}
