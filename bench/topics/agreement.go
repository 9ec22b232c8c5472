package topics

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// contingency counts pairs by file and topic.
type contingency [][]float64

func (c contingency) margins() (files, topics []float64, total float64) {
	files, topics = make([]float64, len(c)), make([]float64, len(c[0]))
	for file, row := range c {
		files[file] = floats.Sum(row)
		floats.Add(topics, row)
	}
	return files, topics, floats.Sum(files)
}

// purity is the share of pairs that come from their topic's commonest file.
func (c contingency) purity() (share float64) {
	_, topics, total := c.margins()
	for topic := range topics {
		most := 0.0
		for _, row := range c {
			most = max(most, row[topic])
		}
		share += most / total
	}
	return share
}

// majority is the largest file's share: the purity of topics that are chosen at random.
func (c contingency) majority() float64 {
	files, _, total := c.margins()
	return slices.Max(files) / total
}

// information is the mutual information of file and topic, over the arithmetic mean of their entropies.
func (c contingency) information() float64 {
	files, topics, total := c.margins()
	apart := entropy(files, total) + entropy(topics, total)
	if apart == 0 {
		return 1 // one file and one topic agree
	}
	return 2 * (apart - entropy(slices.Concat(c...), total)) / apart
}

func entropy(counts []float64, total float64) (nats float64) {
	for _, count := range counts {
		if count > 0 {
			nats -= count / total * math.Log(count/total)
		}
	}
	return nats
}
