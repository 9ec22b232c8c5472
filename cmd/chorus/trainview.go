package main

import (
	"fmt"
	"time"

	"chorus/actors"
	"chorus/internal/step"
)

// trainView shows a run's progress on stderr.
type trainView struct {
	status *statusLine
	dir    string
	pace   *actors.Pace
	// translates is false for a language model, which has no BLEU.
	translates bool
}

func newTrainView(job *step.Job, dir string) *trainView {
	pace := actors.NewPace(job)
	pace.Steer(dir)
	return &trainView{status: newStatusLine(pace.LastStep()), dir: dir, pace: pace, translates: !job.Data.Monolingual()}
}

func (v *trainView) Stepped(record step.TrainingRecord) {
	v.pace.Stepped(record)
	text := fmt.Sprintf("step %d", record.Step)
	if last := v.pace.LastStep(); last > 0 {
		text += fmt.Sprintf("/%d", last)
	}
	text += fmt.Sprintf("  epoch %.2f  loss %.3f  %.0f tokens/s", record.Epoch, v.pace.Loss(), v.pace.TokensPerSecond())
	if record.Reward != nil {
		text += fmt.Sprintf("  reward %.1f", *record.Reward)
	}
	if left, known := v.pace.Left(record.Step); known {
		text += fmt.Sprintf("  %s left", left.Round(time.Second))
	}
	v.status.show(record.Step, text)
}

func (v *trainView) Validated(record step.ValidationRecord) {
	result := record.Validation
	if result == nil {
		v.Notice(fmt.Sprintf("step %d: the development perplexity is not finite", record.Step))
		return
	}
	text := fmt.Sprintf("step %d: development perplexity %.2f", record.Step, result.Perplexity)
	if v.translates {
		text += fmt.Sprintf(", greedy BLEU %.2f", result.BLEU)
	}
	if old := result.Old; old != nil && v.translates {
		text += fmt.Sprintf(", on the old set %.2f", old.BLEU)
	}
	if len(result.Snapshots) > 1 {
		text += fmt.Sprintf(", average of %d", len(result.Snapshots))
	}
	if result.GateMajority > 0 {
		text += fmt.Sprintf(", gate accuracy %.2f against %.2f for the majority", result.GateAccuracy, result.GateMajority)
	}
	if record.Best {
		text += " (best)"
	}
	v.Notice(text)
}

// Notice follows each change of the controls, which may have moved the run's end.
func (v *trainView) Notice(text string) {
	v.status.print(text)
	if v.pace.Steer(v.dir); v.status.bar != nil {
		v.status.bar.SetTotal(v.pace.LastStep(), false)
	}
}
