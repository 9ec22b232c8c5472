package read

import (
	"slices"
	"time"
)

const (
	// maxSlip is how far apart two subtitlers put the same start. They agree less on how long a cue stays.
	maxSlip = 600 * time.Millisecond
	// maxOffset is how much later one release of a film may begin than another.
	maxOffset = 2 * time.Minute
	// neighbours on each side tell a stretch that is in step from cues that meet by chance.
	neighbours = 8
	maxCues    = 6 // of one side in a pair
)

// cueGroup is cues of two files that are shown together.
type cueGroup struct {
	sides  [2]cue
	cues   [2]int
	paired bool
}

// pairByTime groups sorted cues, and accounts for every one. A sentence may be one cue in one file and two in the other.
func pairByTime(sources, targets []cue) (groups []cueGroup) {
	offset := findOffset(sources, targets)
	targets = slices.Clone(targets)
	for i := range targets {
		targets[i].start, targets[i].end = targets[i].start-offset, targets[i].end-offset
	}
	left := [2][]cue{sources, targets}
	for len(left[0])+len(left[1]) > 0 {
		var g cueGroup
		take := func(side int) { g.add(side, left[side][0]); left[side] = left[side][1:] }
		joins := func(side int) bool {
			return len(left[side]) > 0 && g.cues[1-side] > 0 && g.cues[side] < maxCues && mostlyOverlap(left[side][0], g.sides[1-side])
		}
		take(count(len(left[0]) == 0 || len(left[1]) > 0 && left[1][0].start < left[0][0].start))
		for joins(0) || joins(1) {
			take(count(!joins(0)))
		}
		groups = append(groups, g)
	}
	for i := range groups {
		near := groups[max(0, i-neighbours):min(len(groups), i+neighbours+1)]
		groups[i].paired = groups[i].agrees() && 3*countFunc(near, cueGroup.agrees) >= 2*countFunc(near, cueGroup.hasBoth)
	}
	return groups
}

func (g *cueGroup) add(side int, c cue) {
	if own := g.sides[side]; g.cues[side] > 0 {
		c = cue{own.start, max(own.end, c.end), own.text + " " + c.text, own.line}
	}
	g.sides[side], g.cues[side] = c, g.cues[side]+1
}

func (g cueGroup) hasBoth() bool { return min(g.cues[0], g.cues[1]) > 0 }

func (g cueGroup) agrees() bool {
	return g.hasBoth() && (g.sides[0].start-g.sides[1].start).Abs() <= maxSlip && (g.sides[0].end-g.sides[1].end).Abs() <= 2*maxSlip
}

// mostlyOverlap reports whether two cues share more than half of the shorter.
func mostlyOverlap(a, b cue) bool {
	return 2*(min(a.end, b.end)-max(a.start, b.start)) > min(a.end-a.start, b.end-b.start)
}

// findOffset returns how much later the targets are shown, if one delay fits far more starts than none does.
func findOffset(sources, targets []cue) time.Duration {
	const bin, maxNear = maxSlip / 3, 400
	votes := make([]int, 2*maxOffset/bin+1)
	for _, source := range sources {
		for len(targets) > 0 && targets[0].start < source.start-maxOffset {
			targets = targets[1:]
		}
		for _, target := range targets[:min(len(targets), maxNear)] {
			if delay := target.start - source.start; delay <= maxOffset {
				votes[(delay+maxOffset+bin/2)/bin]++
			}
		}
	}
	around := func(i int) int { return votes[i-1] + votes[i] + votes[i+1] }
	none := len(votes) / 2
	best := none
	for i := 1; i < len(votes)-1; i++ {
		if around(i)+votes[i] > around(best)+votes[best] {
			best = i
		}
	}
	if around(best) < max(fewRows, 3*around(none)/2) {
		return 0
	}
	return time.Duration(best-none) * bin
}
