package messages

// Sources returns those of some pairs.
func Sources(pairs []*Pair) [][]int32 {
	sources := make([][]int32, len(pairs))
	for i, pair := range pairs {
		sources[i] = pair.Source
	}
	return sources
}
