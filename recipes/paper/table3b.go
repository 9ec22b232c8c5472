package main

import (
	"cmp"
	"fmt"
	"slices"

	"chorus/internal/run/settings"
)

const listSize = 10

// A technique is a way to translate, and the steps that it alone has paid for.
type technique struct {
	text      string
	translate func(testSet) string
	costs     []string
}

func (y system) with(text, flags string, costs ...string) technique {
	return technique{text, func(set testSet) string { return y.translate(set, flags) }, costs}
}

// bestOnDev returns the place of the technique with the highest BLEU on the development set.
func (s *study) bestOnDev(choices []technique) int {
	scores := make([]float64, len(choices))
	for i, t := range choices {
		scores[i] = s.score(t.translate(targetDev), targetDev).Estimate().Value
	}
	return slices.Index(scores, slices.MaxFunc(scores, cmp.Compare))
}

// techniques are those of section 6, each on the fine-tuned dynamic mixture.
type techniques struct {
	*study
	pretrained, base system
}

// A direction has the flags with which a single model is trained, fine-tuned and given to rerank.
type direction struct{ name, trainFlags, tuneFlags, rerankFlag string }

var (
	reverseDirection = direction{"reverse", "--reverse", "--reverse", "--reverse-model"}
	directions       = []direction{
		{"right-to-left", "--right-to-left", "", "--model"}, reverseDirection,
		{"reverse-right-to-left", "--reverse --right-to-left", "--reverse", "--reverse-model"},
	}
)

func (t techniques) trained(d direction) (pretrained, tuned system) {
	pretrained = t.train(d.name, t.sampleData, width, t.updates, "--strategy single "+d.trainFlags)
	return pretrained, pretrained.tunedLike(t.sampleData, d.tuneFlags)
}

func (t techniques) fusion() technique {
	data := func() string {
		t.step("prepare-monolingual", "", fmt.Sprintf("prepare --monolingual %s --dev %s.en --vocab-from %s -o data/monolingual", monolingualFile, targetDev, t.sampleData()))
		return "data/monolingual"
	}
	lm := t.train("lm", data, width, t.updates/5, "")
	var choices []technique
	for _, weight := range []string{"0.05", "0.1", "0.2"} {
		choices = append(choices, t.base.with(lm.label("language model, weight "+weight), fmt.Sprintf("--lm %s --lm-weight %s", lm.run(), weight), lm.name))
	}
	return choices[t.bestOnDev(choices)]
}

func (t techniques) backTranslation() technique {
	pretrained, reverse := t.trained(reverseDirection)
	data := func() string {
		t.step("backtranslate", "", fmt.Sprintf("backtranslate %s %s -o sample/back.tsv", reverse.run(), monolingualFile))
		return t.dataLike(t.sampleData(), "back", targetFile+" sample/back.tsv", targetDev)
	}
	y := t.pretrained.finetune("back", data, t.updates/5, "")
	return y.with(y.label("back-translation"), "", pretrained.name, reverse.name, "backtranslate", y.name)
}

func (t techniques) reinforced() (technique, system) {
	var systems []system
	var choices []technique
	for _, share := range []string{"0.1", "0.01"} {
		y := t.base.finetune("rl-"+share, func() string { return t.targetData(t.sampleData()) }, t.updates/12, "--objective bleu --cross-entropy-share "+share)
		systems, choices = append(systems, y), append(choices, y.with(fmt.Sprintf("RL, cross-entropy share %s, best at step %d", share, y.bestStep()), "", y.name))
	}
	best := t.bestOnDev(choices)
	return choices[best], systems[best]
}

func (t techniques) diverse() (_ technique, flags string) {
	penalties := []string{"0.1", "0.3", "1"}
	var choices []technique
	for _, penalty := range penalties {
		choices = append(choices, t.base.with("diverse decoding, G = "+penalty, "--diversity "+penalty))
	}
	best := t.bestOnDev(choices)
	return choices[best], "--diversity " + penalties[best]
}

// reranked tunes its weights on the development set.
func (t techniques) reranked(text, name string, y system, flags string, by []direction) technique {
	var costs []string
	models := ""
	for _, d := range by {
		pretrained, tuned := t.trained(d)
		costs, models = append(costs, pretrained.name, tuned.name), fmt.Sprintf("%s %s %s", models, d.rerankFlag, tuned.run())
		text = tuned.label(text)
	}
	rerank := func(step string, set testSet, more string) string {
		list := y.translate(set, fmt.Sprintf("--nbest %d %s", listSize, flags))
		return t.step(step, list, fmt.Sprintf("rerank %s.zh%s --weights %s.json%s", set, models, name, more))
	}
	return technique{text, func(set testSet) string {
		tuned := rerank(name+"-tuning", targetDev, fmt.Sprintf(" --tune %s.en", targetDev))
		if set == targetDev {
			return tuned
		}
		return rerank(name, set, "")
	}, costs}
}

func table3b(s *study) (work []func(), report func() string) {
	dynamic := s.paperMixture(settings.Dynamic)
	t := techniques{s, dynamic, dynamic.tuned()}
	rows := []struct {
		paper string
		make  func() technique
	}{
		{"32.02", func() technique { return t.base.with(t.base.label("dynamic, fine-tuned"), "") }},
		{"30.16", t.fusion},
		{"30.87", t.backTranslation},
		{"32.22", func() technique { return t.reranked("agreement reranking", "rerank", t.base, "", directions) }},
		{"", func() technique {
			return t.reranked("its control: the list's own scores and length", "control", t.base, "", nil)
		}},
		{"32.20", func() technique { chosen, _ := t.reinforced(); return chosen }},
		{"32.11", func() technique { chosen, _ := t.diverse(); return chosen }},
		{"32.29", func() technique {
			_, y := t.reinforced()
			_, diverse := t.diverse()
			together := t.reranked("reranking, RL and diverse decoding", "together", y, diverse, directions)
			together.costs = append(together.costs, y.name)
			return together
		}},
	}
	for _, i := range []int{5, 3, 2, 1, 6, 4, 0, 7} { // the longest first
		work = append(work, func() {
			chosen := rows[i].make()
			chosen.translate(targetDev)
			chosen.translate(targetTest)
		})
	}
	return work, func() string {
		table := newTable("Table 3b: techniques", "Technique", "Paper", "BLEU", "Against the first", "BLEU on dev, where it was tuned", "CPU minutes of training")
		for i, row := range rows {
			chosen, seconds := row.make(), 0.0
			for _, name := range chosen.costs {
				seconds += s.seconds(name)
			}
			test, against := s.score(chosen.translate(targetTest), targetTest), ""
			if i > 0 {
				against = gap(test, t.base.bleu(targetTest))
			}
			dev := s.score(chosen.translate(targetDev), targetDev).Estimate().Value
			table.Row(chosen.text, row.paper, interval(test), against, fmt.Sprintf("%.1f", dev), minutes(seconds))
		}
		return table.String()
	}
}
