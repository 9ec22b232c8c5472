package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	shownFiles = 10
	shownRunes = 100
)

// Lines returns the summary for people. It cuts long sentences, and a long list of files to the largest shares.
func (s Summary) Lines() (lines []string) {
	if s.Pairs > 0 {
		lines = append(lines, fmt.Sprintf("%d pairs, %.1f epochs", s.Pairs, s.Epochs))
	}
	files := slices.SortedStableFunc(slices.Values(s.Files), func(a, b FileShare) int { return cmp.Compare(b.Share, a.Share) })
	for _, file := range files[:min(len(files), shownFiles)] {
		lines = append(lines, fmt.Sprintf("%3.0f%% of %s", 100*file.Share, file.Name))
	}
	if more := len(files) - shownFiles; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more files in --json", more))
	}
	list := func(label string, words []string) {
		if len(words) > 0 {
			lines = append(lines, label+": "+strings.Join(words, " "))
		}
	}
	list("source words", s.SourceWords)
	list("target words", s.TargetWords)
	list("gate pieces", s.GatePieces)
	if len(s.SourceWords)+len(s.TargetWords)+len(s.GatePieces) == 0 {
		lines = append(lines, "no word stands out")
	}
	for _, pair := range s.Sentences {
		lines = append(lines, "> "+cut(pair.Source), "  "+cut(pair.Target))
	}
	return lines
}

func cut(text string) string {
	if runes := []rune(text); len(runes) > shownRunes {
		return string(runes[:shownRunes-1]) + "…"
	}
	return text
}
