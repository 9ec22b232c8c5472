package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"chorus/internal/monitor"
	"chorus/internal/monitor/history"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/train"
	"chorus/messages"
)

// Each node keeps the newest status that the coordinator's node has sent, so that asking
// for it waits for nothing. After staleStatus without one, the run counts as recovering.
const staleStatus = 6 * tick

// Status is what this node knows of the cluster's run.
func (s *Service) Status() messages.Status {
	s.statusMutex.Lock()
	defer s.statusMutex.Unlock()
	status := s.status
	switch {
	case status.ID == "" && status.Run == "":
		status.State, status.RateScale = messages.StateIdle, 1
	case status.State != messages.StateEnded && time.Since(s.reported) > staleStatus:
		status.State, status.Coordinator, status.SecondsLeft = messages.StateRecovering, "", nil
	}
	return status
}

func (s *Service) answerStatus(context.Context, request) (any, error) {
	status := s.Status()
	if !s.stored {
		status.Nodes = len(s.Node.Members())
	}
	return status, nil
}

// sinceReport is for how long no coordinator has sent a status.
func (s *Service) sinceReport() time.Duration {
	s.statusMutex.Lock()
	defer s.statusMutex.Unlock()
	return time.Since(s.reported)
}

// RunBegan shows a run that the node has started to serve.
func (s *Service) RunBegan(id, dir string) {
	s.statusMutex.Lock()
	defer s.statusMutex.Unlock()
	if s.status.ID != id || s.status.State == messages.StateEnded {
		s.status, s.reported = messages.Status{State: messages.StateRecovering, ID: id, Run: dir, RateScale: 1}, time.Now()
	}
}

// RunSubmitted tells the other nodes of a run at once, before it has a coordinator.
func (s *Service) RunSubmitted(id string) {
	if status := s.Status(); status.ID == id {
		s.sendStatus(messages.EveryService, status)
	}
}

// RunEnded shows how a run ended, if it is the one that is shown.
func (s *Service) RunEnded(id string, finished *messages.Finished) {
	s.statusMutex.Lock()
	defer s.statusMutex.Unlock()
	if s.status.ID == id {
		s.status = ended(s.status, finished.Ending(), finished.Error)
	}
}

// update takes another node's status, unless that is of an older term or another run.
// A run that has ended gives way to one that has just been submitted.
func (s *Service) update(status messages.Status) {
	s.statusMutex.Lock()
	defer s.statusMutex.Unlock()
	old := s.status
	justSubmitted := status.State == messages.StateRecovering && status.Term == 0
	switch {
	case old.Run == "", old.State == messages.StateEnded && old.ID != status.ID && justSubmitted:
	case old.ID != status.ID || status.Term < old.Term:
		return
	case old.State == messages.StateEnded: // a run's last status may arrive after the news of its end
		status = ended(status, old.Ending, old.Error)
	}
	s.status, s.reported = status, time.Now()
}

func ended(s messages.Status, ending, failure string) messages.Status {
	s.State, s.Ending, s.Error, s.Coordinator, s.SecondsLeft = messages.StateEnded, ending, failure, "", nil
	return s
}

func (s *Service) sendStatus(to string, status messages.Status) {
	text, _ := json.Marshal(status) // its numbers are finite
	s.Send(to, status.ID, &messages.Envelope{Report: text})
}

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
