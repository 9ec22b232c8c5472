package main

import (
	"fmt"

	"chorus/internal/model"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/summary"
)

// addRunSummaries says why if it cannot describe the components: the rest of the report does not need the data.
func (r *report) addRunSummaries(dir string, stored *settings.Stored, progress run.Progress) {
	summaries, err := summary.OfRun(dir, stored, progress)
	if err != nil {
		r.add("no_portraits", err.Error())
		return
	}
	r.addSummaries(summaries)
}

func (r *report) addGateSummaries(model *model.Model) {
	if model.Gate != nil {
		r.addSummaries(summary.FromGate(model.Gate, model.Vocabularies.Source))
	}
}

func (r *report) addSummaries(summaries []summary.Summary) {
	if len(summaries) == 0 {
		return
	}
	var lines []string
	for _, p := range summaries {
		lines = append(lines, fmt.Sprintf("component %d", p.Component))
		for _, line := range p.Lines() {
			lines = append(lines, "  "+line)
		}
	}
	r.addList("portraits", summaries, lines)
}
