package main

import (
	"fmt"
	"math"
	"strings"
)

// A finding is a row of the GPU's table. One with no target is only reported.
type finding struct {
	what, measured, target string
	missed                 bool
}

func (g *gpuBench) note(what, format string, values ...any) {
	g.findings = append(g.findings, finding{what: what, measured: fmt.Sprintf(format, values...)})
}

func times(what string, ours, theirs, target float64) finding {
	r := ratio(ours, theirs)
	return finding{what, fmt.Sprintf("%.2f×", r), fmt.Sprintf("%.1f×", target), !(r >= target)}
}

// Which way a target bounds a share.
const (
	floor   = 1.0
	ceiling = -1.0
)

// percent rounds against Chorus. A target of 0 is none.
func percent(what string, share, target, way float64) finding {
	f := finding{what: what, measured: fmt.Sprintf("%.1f%%", way*math.Floor(way*1000*share)/10)}
	if target != 0 {
		f.target, f.missed = fmt.Sprintf("%.0f%%", 100*target), !(way*share >= way*target)
	}
	return f
}

func judge(findings []finding) (table string, missed []string) {
	var text strings.Builder
	text.WriteString("| What | Measured | Target | Result |\n|---|--:|--:|---|\n")
	for _, f := range findings {
		result := ""
		if f.target != "" {
			result = outcome(!f.missed)
		}
		if f.missed {
			missed = append(missed, f.what)
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", f.what, f.measured, f.target, result)
	}
	return text.String(), missed
}
