package admin

import (
	"cmp"
	"fmt"
	"path/filepath"

	"chorus/internal/monitor"
	"chorus/internal/monitor/history"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/train"
	"chorus/messages"
)

// Describe returns the part of a status that stays the same throughout a run.
func Describe(job *train.Plan) messages.Status {
	return messages.Status{
		ID: job.ID, Run: job.Dir, From: job.Data.Vocabularies.From, To: job.Data.Vocabularies.To,
		Strategy: job.Settings.Strategy, Components: job.Settings.Components,
	}
}

// liveStatus adds the figures of a run that is being trained.
func liveStatus(s messages.Status, m *monitor.Meter) messages.Status {
	// The next step's update may have begun, so a new scale shows from the step after it.
	s.LastStep, s.Epoch, s.RateScale = m.LastStep(), m.Epochs(s.Step), m.Controls.RateScaleAt(s.Step+2)
	s.Loss, s.TokensPerSecond = ifFinite(m.Loss()), m.TokensPerSecond()
	if left, known := m.Left(s.Step); known {
		s.SecondsLeft = new(left.Seconds())
	}
	return s
}

// storedStatus reads the status of a run that nothing is training from its folder.
func storedStatus(dir string) (messages.Status, error) {
	if _, err := settings.ReadStored(filepath.Join(dir, run.SettingsFile)); err != nil {
		return messages.Status{}, fmt.Errorf("%s is no run that has begun: %w", dir, err)
	}
	controls, err := run.ReadControls(dir)
	if err != nil {
		return messages.Status{}, err
	}
	submission, _ := run.ReadSubmission(dir) // without one, the plan does not open
	s := messages.Status{ID: submission.ID, Run: dir}
	if plan, err := train.Open(dir, submission); err == nil {
		s = Describe(plan)
		s.LastStep = plan.LastStep()
		_ = plan.Close() // it was only read
	} else if model, err := run.OpenModel(dir); err == nil { // its data has gone
		s.From, s.To, s.Strategy, s.Components = model.Vocabularies.From, model.Vocabularies.To, model.Strategy, model.Components
		model.Close()
	}
	if record, found := history.New(dir).Newest(); found {
		s.Step, s.Loss = record.Step, ifFinite(float64(record.Loss))
		s.Epoch, s.LearningRate = orZero(float64(record.Epoch)), orZero(float64(record.LearningRate))
		s.TokensPerSecond = orZero(float64(record.TargetTokens) / float64(record.Seconds))
	}
	s.LastStep, s.RateScale = cmp.Or(controls.LastStep, s.LastStep), controls.RateScaleAt(s.Step+1)
	return ended(s, cmp.Or(submission.Ending, "interrupted"), submission.Error), nil
}

func ifFinite(value float64) *float64 {
	if !run.Finite(value) {
		return nil
	}
	return &value
}

func orZero(value float64) float64 { return *cmp.Or(ifFinite(value), new(float64)) }
