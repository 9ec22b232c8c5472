package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chorus/internal/run"
	"chorus/tests/fixture"
)

func TestAKilledFinetuningEndsWithTheSameModel(t *testing.T) {
	t.Parallel()
	old := newTrainer(t, "--steps 110")
	old.mustExit(0)
	bare := filepath.Join(old.dir, "bare")
	fixture.Must(t, os.CopyFS(bare, os.DirFS(filepath.Join(old.runDir(), run.ModelDir))))

	for _, model := range []string{old.runDir(), bare} {
		var outcomes []string
		for _, kills := range [][]int{nil, {0, 20, 60}} {
			tuner := newTrainer(t, "")
			tuner.args = append(strings.Fields("finetune -o run --steps 100 --patience 0 --validate-every 25"), model, "test.tsv")
			for _, step := range kills {
				process, wait := tuner.start()
				if tuner.awaitStep(step); step == 0 {
					awaitFile(t, filepath.Join(tuner.runDir(), run.ReplayDir))
				}
				_ = process.Kill() // it may have ended
				wait()
			}
			tuner.mustExit(0)
			outcomes = append(outcomes, fmt.Sprint(fixture.ReadOutcome(t, tuner.runDir())))
		}
		if outcomes[0] != outcomes[1] {
			t.Errorf("from %s: %q", model, outcomes)
		}
	}
}

func awaitFile(t *testing.T, path string) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(path); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
