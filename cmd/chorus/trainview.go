package main

import (
	"fmt"
	"time"

	"chorus/actors"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
	"chorus/messages"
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

// conclude says how the run ended.
func (v *trainView) conclude(s settings.Settings, reason messages.Finished_Reason) error {
	model, err := run.OpenModel(v.dir)
	if err != nil {
		return err
	}
	defer model.Close()
	quality := fmt.Sprintf("greedy BLEU %.2f", model.Dev.BLEU)
	if model.LongestSource == 0 {
		quality = fmt.Sprintf("perplexity %.2f", model.Dev.Perplexity)
	}
	notice(fmt.Sprintf("the best model is that of step %d, with %s on the development set: %s", model.Step, quality, model.Dir))
	reportChange(model)
	if s.Origin() != "" && model.Step == 0 {
		notice("fine-tuning has not improved on the pretrained model, so that is the result")
	}
	if model.Components < s.Components {
		notice(fmt.Sprintf("it is still one model: the %d components begin once the run goes past its %d --shared-steps", s.Components, s.SharedSteps))
	}
	switch last := v.pace.LastStep(); {
	case reason == messages.Finished_REASON_COMPLETE:
		notice("finished; a larger --steps or --epochs goes on")
	case reason == messages.Finished_REASON_NO_IMPROVEMENT:
		notice(fmt.Sprintf("finished early, after %d validations with no improvement; a larger --patience goes on", s.Patience))
	case last > 0:
		return stoppedError{fmt.Errorf("time is up before step %d: %s", last, trainingResumes), exitUnfinished}
	default:
		notice("time is up; " + trainingResumes)
	}
	return nil
}

// reportChange compares a fine-tuning's result with the model that it began with.
func reportChange(model *run.Model) {
	before := model.Dev.Before
	if before == nil {
		return
	}
	report := func(set string, before, after run.Quality) {
		text := fmt.Sprintf("perplexity %.2f before and %.2f after", before.Perplexity, after.Perplexity)
		if model.LongestSource > 0 {
			text = fmt.Sprintf("greedy BLEU %.2f before and %.2f after, %s", before.BLEU, after.BLEU, text)
		}
		notice(fmt.Sprintf("on the %s development set: %s", set, text))
	}
	report("new", before.Quality, run.Quality{BLEU: model.Dev.BLEU, Perplexity: model.Dev.Perplexity})
	if before.Old != nil && model.Dev.Old != nil {
		report("old", *before.Old, *model.Dev.Old)
	}
}
