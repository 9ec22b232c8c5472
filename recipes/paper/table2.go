package main

const (
	smallWidth, largeWidth = 64, 128
	// A step of the large model costs about so many of the small one's.
	largeCost = 2.4
)

// table2 gives the two models of the whole sample equal compute.
func table2(s *study) (work []func(), report func() string) {
	tenth := func() string { return s.dataLike(s.sampleData(), "tenth", tenthFile, allDev) }
	steps := s.updates / 2
	rows := []entry{
		{"large, all data", s.train("large", s.sampleData, largeWidth, steps, "--strategy single"), "24.7"},
		{"large, a tenth", s.train("large-tenth", tenth, largeWidth, steps/2, "--strategy single"), "25.1"},
		{"small, all data", s.train("small", s.sampleData, smallWidth, int(largeCost*float64(steps)), "--strategy single"), "23.2"},
	}
	return compareTuned("Table 2: model size against data size", rows, []string{"28.7", "28.4", "26.8"}, system.tuned)
}

// compareTuned holds systems against the first, before and after fine-tuning.
func compareTuned(title string, rows []entry, tunedInPaper []string, tune func(system) system) (work []func(), report func() string) {
	for _, e := range rows {
		work = append(work, func() {
			e.translating(targetTest)()
			tune(e.system).translating(targetTest, targetDev)()
		})
	}
	return work, func() string {
		t, first := newTable(title, "System", "Paper", "BLEU", "Against the first", "CPU minutes"), rows[0].system
		for _, e := range rows {
			t.Row(e.label(e.text), e.paper, interval(e.bleu(targetTest)), e.versus(first, targetTest), e.cost())
		}
		for i, e := range rows {
			y := tune(e.system)
			t.Row(y.label(e.text+", fine-tuned"), tunedInPaper[i], interval(y.bleu(targetTest)), y.versus(tune(first), targetTest), y.cost())
		}
		return t.String()
	}
}
