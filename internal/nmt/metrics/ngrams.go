package metrics

// ngrams holds how often each n-gram of one order occurs in a sentence.
type ngrams map[string]int64

// countNgrams counts the runs of 1, 2 and up to so many units in text, where unit i is text[bounds[i]:bounds[i+1]].
func countNgrams(text string, bounds []int, orders int) []ngrams {
	counts := make([]ngrams, orders)
	for n := range counts {
		counts[n] = make(ngrams, len(bounds))
		for i := 0; i+n+1 < len(bounds); i++ {
			counts[n][text[bounds[i]:bounds[i+n+1]]]++
		}
	}
	return counts
}

func (g ngrams) total() (total int64) {
	for _, count := range g {
		total += count
	}
	return total
}

// matches counts the n-grams of g, each at most as often as the reference that has it most.
func (g ngrams) matches(references ...ngrams) (matches int64) {
	for ngram, count := range g {
		var limit int64
		for _, reference := range references {
			limit = max(limit, reference[ngram])
		}
		matches += min(count, limit)
	}
	return matches
}
