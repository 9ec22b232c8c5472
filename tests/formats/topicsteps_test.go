package formats

import (
	"strings"
	"testing"
)

const topicSteps = "testdata/75f62cf/topic-steps"

func TestARunPastItsTopicStepsResumes(t *testing.T) {
	t.Parallel()
	f := copyOf(t, topicSteps)
	f.run("chorus train data -o past --topic-steps 4 --steps 10")
	f.run("chorus train data -o past --steps 20")
	f.scores("past/checkpoints/step-20", "resumed-scores.txt", resumedTolerance)
}

func TestARunWithinItsTopicStepsOpensButDoesNotResume(t *testing.T) {
	t.Parallel()
	f := copyOf(t, topicSteps)
	before := f.read("within/run.yaml")
	if _, stderr, err := f.try("chorus train data -o within --steps 20"); err == nil || !strings.Contains(stderr, "has been removed: take it to step 7") {
		t.Errorf("got %v\n%s", err, stderr)
	}
	if step := f.decode(f.run("chorus inspect --json within"))["step"]; step != 4.0 || f.read("within/run.yaml") != before {
		t.Errorf("the run has changed, and is at step %v", step)
	}
	f.run("chorus translate within <test.zh")
}
