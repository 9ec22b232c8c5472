package actors

import (
	"chorus/internal/admin"
	"chorus/internal/monitor"
	"chorus/internal/step"
)

// Pace has moved to monitor.Meter.
type Pace struct{ *monitor.Meter }

// NewPace has moved to monitor.NewMeter.
func NewPace(job *step.Job) *Pace { return &Pace{monitor.NewMeter(job)} }

// Steer is now ReadControls.
func (p *Pace) Steer(dir string) { p.ReadControls(dir) }

// NewLog has moved to admin.NewLog.
func NewLog(write func(string)) *admin.Log { return admin.NewLog(write) }
