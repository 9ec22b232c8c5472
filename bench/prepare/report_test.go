package prepare

import (
	"strings"
	"testing"
	"time"
)

func TestEachMissFailsTheBenchmark(t *testing.T) {
	good := trial{pairs: 2e6, kept: 2e6, preparing: 10 * time.Second, peakBytes: 3e8, start: time.Second, resume: time.Second, resumeFromText: time.Second}
	if err := judge(good, good).Missed; err != nil {
		t.Fatal(err)
	}
	for what, spoil := range map[string]func(*trial){
		"Pairs kept":      func(t *trial) { t.kept /= 2 },
		"Pairs a second":  func(t *trial) { t.preparing = 21 * time.Second },
		"Time for a pair": func(t *trial) { t.preparing = 13 * time.Second },
		"Peak":            func(t *trial) { t.peakBytes = memoryBudget },
		"first step":      func(t *trial) { t.start = startTarget },
		"resuming:":       func(t *trial) { t.resume = startTarget },
		"train FILE":      func(t *trial) { t.resumeFromText = startTarget },
	} {
		bad := good
		spoil(&bad)
		report := judge(good, bad)
		if err := report.Missed; err == nil || !strings.Contains(err.Error(), what) || !strings.Contains(report.String(), "FAIL") {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
