package admin

import (
	"slices"
	"strings"
	"testing"
)

func TestALogKeepsAndSendsOnlyItsNewestLines(t *testing.T) {
	log := NewLog(func(string) {})
	for i := range maxLogLines + 5 {
		log.Print(strings.Repeat("x", i+1))
	}
	if len(log.lines) != maxLogLines || len(log.lines[0].Text) != 6 || len(log.Tail(5)) != 5 {
		t.Errorf("%d lines from %q", len(log.lines), log.lines[0].Text)
	}
	for range maxLogLines {
		log.Print(strings.Repeat("x", 2*maxLineSize))
	}
	if got := len(log.Tail(maxLogLines)); got != maxLogBytes/maxLineSize {
		t.Errorf("%d long lines are sent", got)
	}
}

func TestAListIsCutToThePayload(t *testing.T) {
	if got := lastThatFit([]int{1, 22, 333}, int64(len("[22,333,]"))); !slices.Equal(got, []int{22, 333}) {
		t.Error(got)
	}
}
