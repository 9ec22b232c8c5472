// Package summary tells what each component of a mixture became: from a sample of a run's pairs and the components
// that they went to, or from a model's gate alone. It only reads.
package summary

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/gate"
	"chorus/internal/run"
)

const (
	typicalWords     = 12
	typicalSentences = 3
	// shortSentence is added to every length, so that a sentence of one telling word does not win.
	shortSentence = 8
)

// A Summary describes one component. What is not known is left at zero.
type Summary struct {
	Component int `json:"component"`
	// Pairs is the size of its topic, and Epochs its passes over that.
	Pairs  int64   `json:"pairs,omitempty"`
	Epochs float64 `json:"epochs,omitempty"`
	// Files has the files that the sample touches, in the order of the input.
	Files []FileShare `json:"files,omitempty"`
	// The words, sentences and pieces have the most typical first.
	SourceWords []string   `json:"source_words,omitempty"`
	TargetWords []string   `json:"target_words,omitempty"`
	Sentences   []Sentence `json:"sentences,omitempty"`
	GatePieces  []string   `json:"gate_pieces,omitempty"`
}

// FileShare is the part of a file's Sampled pairs that went to a component.
type FileShare struct {
	Name    string  `json:"name"`
	Share   float64 `json:"share"`
	Sampled int     `json:"sampled"`
}

// A Sentence is a pair of the corpus, with spaces in place of what could steer a terminal.
type Sentence struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

// example is a sampled pair.
type example struct {
	Sentence
	file   int
	shares []float32
}

// OfSample describes the components by the pairs that were assigned to them. Of a pair's assignments the last counts.
func OfSample(data *store.Data, sample run.Assignments) ([]Summary, error) {
	examples, err := readExamples(data, sample)
	if err != nil || len(examples) == 0 {
		return nil, err
	}
	summaries := make([]Summary, len(examples[0].shares))
	source, target := newTally(len(summaries)), newTally(len(summaries))
	for _, e := range examples {
		source.add(words(e.Source), e.shares)
		target.add(words(e.Target), e.shares)
	}
	for z := range summaries {
		p := Summary{Component: z, Files: fileShares(data.Files, examples, z), SourceWords: source.typical(z), TargetWords: target.typical(z)}
		// Where no word stands out, as in a random split, no sentence does.
		if len(p.SourceWords)+len(p.TargetWords) > 0 {
			p.Sentences = sentencesOf(examples, z, source, target)
		}
		summaries[z] = p
	}
	return summaries, nil
}

func readExamples(data *store.Data, sample run.Assignments) (examples []example, _ error) {
	var ends []int64
	var end int64
	for _, file := range data.Files {
		end += file.Pairs
		ends = append(ends, end)
	}
	seen := map[int64]bool{}
	for i, place := range slices.Backward(sample.Pairs) {
		if seen[place] {
			continue
		}
		seen[place] = true
		pair, err := data.Train.At(place)
		if err != nil {
			return nil, err
		}
		file, _ := slices.BinarySearch(ends, place+1)
		if file == len(ends) {
			return nil, fmt.Errorf("the data's manifest has no file for pair %d", place)
		}
		text := Sentence{plain(data.Vocabularies.Source.Decode(pair.Source)), plain(data.Vocabularies.Target.Decode(pair.Target))}
		examples = append(examples, example{text, file, sample.Of(i)})
	}
	return examples, nil
}

func fileShares(files []store.File, examples []example, z int) []FileShare {
	shares := make([]FileShare, len(files))
	for _, e := range examples {
		shares[e.file].Sampled++
		shares[e.file].Share += float64(e.shares[z])
	}
	for i := range shares {
		shares[i].Name, shares[i].Share = files[i].Name, shares[i].Share/float64(max(1, shares[i].Sampled))
	}
	return slices.DeleteFunc(shares, func(f FileShare) bool { return f.Sampled == 0 })
}

// sentencesOf returns the pairs of a component whose words are the most its own.
func sentencesOf(examples []example, z int, source, target *tally) []Sentence {
	scores := map[Sentence]float64{}
	for _, e := range examples {
		if e.shares[z] == slices.Max(e.shares) {
			scores[e.Sentence] = source.typicality(words(e.Source), z) + target.typicality(words(e.Target), z)
		}
	}
	var chosen []Sentence
	for _, s := range ranked(scores, func(a, b Sentence) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Target, b.Target))
	}) {
		own := words(s.Target)
		if !slices.ContainsFunc(chosen, func(other Sentence) bool { return alike(own, words(other.Target)) }) {
			chosen = append(chosen, s)
		}
		if len(chosen) == typicalSentences {
			break
		}
	}
	return chosen
}

func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text)
}

// FromGate describes each component by the source pieces that, as a sentence by themselves, the gate most gives to it.
func FromGate(g *gate.Gate, source *vocab.Vocabulary) []Summary {
	var pieces [][]int32
	for id := int32(vocab.Unknown + 1); int(id) < source.Size(); id++ {
		if strings.ContainsFunc(source.Decode([]int32{id}), unicode.IsLetter) {
			pieces = append(pieces, []int32{id})
		}
	}
	priors := g.LogPriors(pieces)
	summaries := make([]Summary, g.Components())
	for z := range summaries {
		scores := map[string]float64{}
		for i, prior := range priors {
			if prior[z] == slices.Max(prior) && prior[z] > slices.Min(prior) {
				text := strings.TrimSpace(plain(source.Decode(pieces[i])))
				scores[text] = max(scores[text], math.Exp(prior[z]))
			}
		}
		summaries[z] = Summary{Component: z, GatePieces: ranked(scores, strings.Compare)[:min(len(scores), typicalWords)]}
	}
	return summaries
}
