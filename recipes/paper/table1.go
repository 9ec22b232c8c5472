package main

import (
	"fmt"
	"slices"

	"chorus/bench/harness"
	"chorus/internal/run/settings"
)

// An entry is a row: a system, and the paper's BLEU for it.
type entry struct {
	text string
	system
	paper string
}

func table1(s *study) (work []func(), report func() string) {
	alone := s.train("alone", func() string { return s.targetData(s.sampleData()) }, width, s.updates, "--strategy single")
	single := s.single()
	uniform, topic, dynamic := s.paperMixture(settings.Uniform), s.paperMixture(settings.Topic), s.paperMixture(settings.Dynamic)
	pretrained := []entry{{"single", single, "24.7"}, {"uniform", uniform, "27.2"}, {"topic", topic, "27.7"}, {"dynamic", dynamic, "28.4"}}
	tunedInPaper := []string{"28.7", "31.1", "31.5", "32.0"}

	// Only this row has as many updates on the target domain as the first.
	longTuned := single.finetune("tuned-long", func() string { return s.targetData(s.sampleData()) }, s.updates, "")

	// This one reads as many pairs as a mixture does, which is what --epochs would compare.
	longSingle := s.train("single-long", s.sampleData, width, components*s.updates, "--strategy single")

	unbalanced := s.mixture("unbalanced", settings.Dynamic, 0, "--solver "+settings.Unbalanced)
	shared := []system{single, s.sharedMixture(settings.Uniform), s.sharedMixture(settings.Topic), s.sharedMixture(settings.Dynamic)}
	variants := []variant{
		{"uniform, shared start", shared[1], "uniform", uniform},
		{"topic, shared start", shared[2], "topic", topic},
		{"dynamic, shared start", shared[3], "dynamic", dynamic},
		{"the same with hill climbing", s.mixture("hill-climb", settings.Dynamic, s.updates/2, "--solver "+settings.HillClimb), "exact assignment", shared[3]},
		{"dynamic, no balance", unbalanced, "dynamic", dynamic},
		{"single, for as many passes as a mixture", longSingle, "dynamic", dynamic},
	}

	for _, e := range slices.Backward(pretrained) {
		work = append(work, func() {
			e.translating(targetTest, allDev, allTest)()
			e.tuned().translating(targetTest, targetDev)()
			e.components()
		})
	}
	work = append(work, alone.translating(targetTest))
	for _, v := range variants {
		work = append(work, v.translating(targetTest, allDev))
	}
	work = append(work, longTuned.translating(targetTest))

	return work, func() string {
		main := newTable("Table 1: strategies", "System", "Paper", "BLEU", "Against single", "CPU minutes")
		main.Row(alone.label("target domain alone"), "24.4", interval(alone.bleu(targetTest)), alone.versus(single, targetTest), alone.cost())
		for _, e := range pretrained {
			main.Row(e.label(e.text), e.paper, interval(e.bleu(targetTest)), e.versus(single, targetTest), e.cost())
		}
		for i, e := range pretrained {
			y := e.tuned()
			main.Row(y.label(e.text+", fine-tuned"), tunedInPaper[i], interval(y.bleu(targetTest)), y.versus(single.tuned(), targetTest), y.cost())
		}
		main.Row(longTuned.label("single, fine-tuned five times as long"), "", interval(longTuned.bleu(targetTest)), longTuned.versus(single.tuned(), targetTest), longTuned.cost())

		order := newTable("The paper's order, step by step", "Difference", "Target domain", "Fine-tuned", "All domains", "All domains, dev")
		for _, pair := range [][2]int{{1, 0}, {2, 1}, {3, 2}, {3, 1}} {
			a, b := pretrained[pair[0]], pretrained[pair[1]]
			order.Row(a.text+" − "+b.text, a.versus(b.system, targetTest), a.tuned().versus(b.tuned(), targetTest), a.versus(b.system, allTest), a.versus(b.system, allDev))
		}
		for i, y := range shared[1:] {
			order.Row(pretrained[i+1].text+" − "+pretrained[i].text+", shared start", y.versus(shared[i], targetTest),
				y.tuned().versus(shared[i].tuned(), targetTest), y.versus(shared[i], allTest), y.versus(shared[i], allDev))
		}
		order.Row("dynamic − single, fine-tuned long", "", dynamic.tuned().versus(longTuned, targetTest), "", "")
		order.Row("single, fine-tuned long − target domain alone", "", longTuned.versus(alone, targetTest), "", "")
		s.drawComponents(pretrained[1:])
		return joined(main, order, compareVariants("Rows that the paper lacks", variants), unbalanced.shares())
	}
}

// A variant differs from its base in one way.
type variant struct {
	text string
	system
	baseText string
	base     system
}

func compareVariants(title string, variants []variant) *harness.Table {
	t := newTable(title, "System", "BLEU", "Base", "Against it", "The same on all domains, dev", "Dev perplexity, and the base's", "CPU minutes")
	for _, v := range variants {
		t.Row(v.label(v.text), interval(v.bleu(targetTest)), v.baseText, v.versus(v.base, targetTest), v.versus(v.base, allDev),
			v.perplexity()+", "+v.base.perplexity(), v.cost())
	}
	return t
}

// shares tabulates each component's share of the pairs, over ever longer ranges of steps.
func (y system) shares() *harness.Table {
	columns := []string{"Steps"}
	for z := range components {
		columns = append(columns, fmt.Sprint("Component ", z))
	}
	t := newTable("Each component's share with no balance", columns...)
	steps, _ := y.history()
	for from, to := 0, 1; from < len(steps); from, to = to, min(4*to, len(steps)) {
		cells := []string{fmt.Sprintf("%d to %d", from+1, to)}
		for z := range components {
			pairs := 0
			for _, record := range steps[from:to] {
				pairs += record.Components[z].Pairs
			}
			cells = append(cells, fmt.Sprintf("%.1f%%", 100*float64(pairs)/float64((to-from)*components*batch)))
		}
		t.Row(cells...)
	}
	return t
}
