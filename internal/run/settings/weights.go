package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"chorus/internal/corpus/store"
)

// WeighFiles returns the FileWeights of a folder's files, given the weight of each.
func WeighFiles(files []store.File, weights []float64) string {
	if !slices.ContainsFunc(weights, func(weight float64) bool { return weight != 1 }) {
		return ""
	}
	var parts []string
	var pairs int64
	for i, weight := range weights {
		if pairs += files[i].Pairs; i == len(weights)-1 || weights[i+1] != weight {
			parts, pairs = append(parts, fmt.Sprintf("%dx%g", pairs, weight)), 0
		}
	}
	return strings.Join(parts, ",")
}

func (s *Settings) parseFileWeights() (ranges []store.WeightedRange, total int64, _ error) {
	for part := range strings.FieldsFuncSeq(s.FileWeights, func(r rune) bool { return r == ',' }) {
		count, times, _ := strings.Cut(part, "x")
		pairs, pairsErr := strconv.ParseUint(count, 10, 48)
		weight, weightErr := strconv.ParseFloat(times, 64)
		if pairsErr != nil || weightErr != nil || !(weight > 0 && weight <= store.MaxWeight) {
			return nil, 0, fmt.Errorf("file-weights has %q, which is not pairs and their weight", part)
		}
		ranges, total = append(ranges, store.WeightedRange{First: total, Pairs: int64(pairs), Weight: weight}), total+int64(pairs)
	}
	return ranges, total, nil
}

// checkFileWeights refuses the weights of other data, as from a run.yaml that is given as --config.
func (s *Settings) checkFileWeights(data *store.Data) error {
	files, total, err := s.parseFileWeights()
	if files != nil && (total > data.WeightedRanges()[0].Pairs || (total < data.Pairs && !s.Replays())) {
		return fmt.Errorf("file-weights is for %d pairs, and the data has %d: remove it from the --config file", total, data.Pairs)
	}
	return err
}

// WeightedRanges divides the training pairs by the weights of their folders and files.
func (s *Settings) WeightedRanges(data *store.Data) []store.WeightedRange {
	folders := data.WeightedRanges()
	files, total, _ := s.parseFileWeights() // they were checked with the data
	if files == nil {
		return folders
	}
	for i := range files {
		files[i].Weight *= folders[0].Weight
	}
	rest := store.WeightedRange{First: total, Pairs: folders[0].Pairs - total, Weight: folders[0].Weight}
	return slices.Concat(files, []store.WeightedRange{rest}, folders[1:])
}

// EpochTokens estimates the target tokens that an epoch reads, EOS included, from evenly
// spaced pairs of each range.
func (s *Settings) EpochTokens(data *store.Data) (tokens float64, _ error) {
	const mostSampled = 4096
	for _, weighted := range s.WeightedRanges(data) {
		sampled := min(weighted.Pairs, mostSampled)
		for i := range sampled {
			pair, err := data.Train.At(weighted.First + i*weighted.Pairs/sampled)
			if err != nil {
				return 0, err
			}
			tokens += float64(len(pair.Target)+1) * float64(weighted.Places()) / float64(sampled)
		}
	}
	return tokens, nil
}
