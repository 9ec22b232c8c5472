package speed

import (
	"fmt"
	"math"
)

func (g *gpuBench) note(what, format string, values ...any) {
	g.findings.Note(what, fmt.Sprintf(format, values...))
}

func (g *gpuBench) times(what string, ours, theirs, target float64) {
	r := ratio(ours, theirs)
	g.findings.Judge(what, fmt.Sprintf("%.1f×", target), r >= target, fmt.Sprintf("%.2f×", r))
}

// Which way a target bounds a share.
const (
	floor   = 1.0
	ceiling = -1.0
)

// percent rounds against Chorus. A target of 0 is none.
func (g *gpuBench) percent(what string, share, target, way float64) {
	measured := fmt.Sprintf("%.1f%%", way*math.Floor(way*1000*share)/10)
	if target == 0 {
		g.findings.Note(what, measured)
		return
	}
	g.findings.Judge(what, fmt.Sprintf("%.0f%%", 100*target), way*share >= way*target, measured)
}
