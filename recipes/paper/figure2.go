package main

import (
	"encoding/json"
	"fmt"

	"chorus/bench/must"
	"chorus/internal/figure"
)

// components scores each component alone on the target domain.
func (y system) components() (c figure.Components) {
	var report struct {
		BLEU       float64
		Components []struct {
			BLEU       float64
			MeanWeight float64 `json:"mean_weight"`
		}
	}
	output := y.step(y.name+"_components", "", fmt.Sprintf("eval --model %s %s.tsv --json", y.run(), targetTest))
	must.Do(json.Unmarshal(y.read(output), &report))
	c.MixtureBLEU = report.BLEU
	for _, component := range report.Components {
		c.BLEU, c.MeanWeights = append(c.BLEU, component.BLEU), append(c.MeanWeights, component.MeanWeight)
	}
	return c
}

func (s *study) drawComponents(mixtures []entry) {
	var panels []figure.Components
	for _, e := range mixtures {
		panel := e.components()
		panel.Title = e.text
		panels = append(panels, panel)
	}
	must.Do(figure.Save(s.path("figure2.png"), panels...))
}
