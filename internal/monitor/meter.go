// Package monitor measures a run for people and for Prometheus. Its subpackages write
// the curves for TensorBoard, and summarise the history for charts.
package monitor

import (
	"math"
	"time"

	"chorus/internal/run"
	"chorus/internal/train/routing"
)

// smoothing is the time constant of the moving averages.
const smoothing = 20 * time.Second

// A Meter tells how fast a run goes, and when it will end.
type Meter struct {
	// Controls are as ReadControls last found them.
	Controls run.Controls

	order    routing.Order
	planned  int64
	deadline time.Time

	seen time.Time
	// Sums over recent steps. Wall time includes validations and checkpoints.
	tokens, seconds, pairs, wall float64
	loss                         float64
}

// NewMeter returns a Meter that has counted no step yet.
func NewMeter(order routing.Order, lastStep int64, deadline time.Time) *Meter {
	return &Meter{order: order, planned: lastStep, deadline: deadline, loss: math.NaN()}
}

// ReadControls reads what an operator has changed in the run's folder.
func (m *Meter) ReadControls(dir string) {
	if controls, err := run.ReadControls(dir); err == nil { // otherwise the coordinator says what is wrong
		if controls.Paused != m.Controls.Paused {
			m.seen = time.Time{} // the pause must not count as the next step's time
		}
		m.Controls = controls
	}
}

// Stepped counts a step that has just ended.
func (m *Meter) Stepped(record run.TrainingRecord) {
	wall := float64(record.Seconds)
	if !m.seen.IsZero() {
		wall = time.Since(m.seen).Seconds()
	}
	m.seen = time.Now()
	kept := math.Exp(-wall / smoothing.Seconds())
	m.tokens = kept*m.tokens + float64(record.TargetTokens)
	m.seconds = kept*m.seconds + float64(record.Seconds)
	m.pairs = kept*m.pairs + float64(m.order.PairsRead(record.Step)-m.order.PairsRead(record.Step-1))
	m.wall = kept*m.wall + wall
	if math.IsNaN(m.loss) {
		m.loss = float64(record.Loss)
	}
	m.loss += (float64(record.Loss) - m.loss) * max(0.05, 1-kept)
}

// Epochs counts the passes over the data up to a step.
func (m *Meter) Epochs(step int64) float64 {
	if step == 0 { // a job that translates has no order
		return 0
	}
	return m.order.Epochs(step)
}

// Loss is a mean over recent steps.
func (m *Meter) Loss() float64 { return m.loss }

// TokensPerSecond counts target tokens and training steps alone.
func (m *Meter) TokensPerSecond() float64 {
	if m.seconds == 0 {
		return 0
	}
	return m.tokens / m.seconds
}

// LastStep is where the run ends, or 0 if only early stopping ends it.
func (m *Meter) LastStep() int64 {
	if m.Controls.LastStep > 0 {
		return m.Controls.LastStep
	}
	return m.planned
}

// Left is the time from a step to the end, if that is known.
func (m *Meter) Left(step int64) (left time.Duration, known bool) {
	left = math.MaxInt64
	if m.LastStep() > 0 && m.pairs > 0 {
		pairsLeft := float64(max(0, m.order.PairsRead(m.LastStep())-m.order.PairsRead(step)))
		left = time.Duration(min(pairsLeft*m.wall/m.pairs, 1e9) * float64(time.Second))
	}
	if !m.deadline.IsZero() {
		left = min(left, max(0, time.Until(m.deadline)))
	}
	return left, left < math.MaxInt64
}
