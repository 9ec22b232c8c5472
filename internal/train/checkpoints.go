package train

import (
	"time"

	"chorus/internal/roles"
	"chorus/internal/sched"
)

// Checkpoints may take a twentieth of the time. Until one has been timed, its
// cost is guessed for a slow disk.
const (
	checkpointShare       = 20
	guessedBytesPerSecond = 100e6
	guessedSyncs          = 50 * time.Millisecond
)

// lastSave describes the newest checkpoint, or the start of the run if none exists.
type lastSave struct {
	exists bool
	step   int64
	time   time.Time
	cost   time.Duration
}

func (j *Job) guessLastSave() lastSave {
	bytes := float64(4 * len(roles.VectorNames(j.Optimizer())) * j.Model.Size * j.order.Learners(j.progress.Step))
	cost := guessedSyncs + time.Duration(bytes/guessedBytesPerSecond*float64(time.Second))
	// Or else nodes that die often could keep a large model from ever being saved.
	cost = min(cost, j.Settings.CheckpointInterval/checkpointShare)
	return lastSave{j.checkpoint != nil, j.progress.Step, j.now, cost}
}

func (j *Job) checkpointIsDue() bool {
	s, last := j.Settings, j.lastSave
	elapsed, epochs := j.now.Sub(last.time), j.order.Epochs(j.progress.Step)-j.order.Epochs(last.step)
	return epochs > 0 && (epochs >= s.CheckpointEpochs || elapsed >= s.CheckpointInterval) && elapsed >= checkpointShare*last.cost
}

// Save takes a checkpoint of the state before the step at hand.
func (j *Job) Save() []sched.Op {
	return []sched.Op{saveCheckpoint{j.onShards(j.describe()), j.progress, &j.lastSave}}
}
