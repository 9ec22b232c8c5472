package main

import (
	"os"

	"chorus/bench/must"
)

func table3a(s *study) (work []func(), report func() string) {
	// The copy has a name with no spaces, which does not move.
	const dictionary = "sample/dictionary.txt"
	words, err := os.ReadFile(s.dictionary)
	if err != nil {
		must.Failf("table3a needs -dictionary: %w", err)
	}
	must.Do(os.WriteFile(s.path(dictionary), words, 0o600))
	data := map[string]func() string{
		"single": s.sampleData,
		"bpe":    func() string { return s.pretrainingData("bpe", "--source-unit bpe") },
		"word":   func() string { return s.pretrainingData("word", "--source-unit word --word-dictionary "+dictionary) },
	}
	rows := []entry{{"characters", s.single(), ""}}
	for _, unit := range [][2]string{{"BPE", "bpe"}, {"words", "word"}} {
		rows = append(rows, entry{unit[0], s.train(unit[1], data[unit[1]], width, s.updates, "--strategy single"), ""})
	}
	return compareTuned("Table 3a: the unit of the source", rows, []string{"30.1", "29.8", "29.4"}, func(y system) system {
		return y.tunedLike(data[y.name], "")
	})
}
