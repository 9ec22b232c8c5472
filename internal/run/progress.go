package run

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"chorus/internal/model"
	"chorus/internal/nmt/gate"
)

// Progress is what a checkpoint holds besides tensors: all that the next steps,
// validations and the choice of the best model depend on, and the run's totals.
type Progress struct {
	// Step counts the steps taken, skipped updates included.
	Step int64 `json:"step"`
	// Updates counts the optimiser's updates of each component. It has one entry during
	// the shared start.
	Updates []int64 `json:"updates"`

	// ValidatedStep is the step of the newest scheduled validation.
	ValidatedStep int64 `json:"validated_step"`
	// Snapshots are the steps of the newest validations, which are averaged.
	Snapshots []int64 `json:"snapshots"`
	// Best is the model to keep, once there has been a validation.
	Best *model.Candidate `json:"best"`
	// LowestPerplexity is the best so far, of any candidate.
	LowestPerplexity float64 `json:"lowest_perplexity"`
	// Stalls counts the validations since BLEU or perplexity last improved.
	Stalls int `json:"stalls"`

	// Topics has an entry for each component, once they learn from topics of their own.
	Topics []TopicProgress `json:"topics,omitempty"`
	// Gate is as the newest scheduled validation left it, or nil. It has files of its own.
	Gate *gate.Gate `json:"-"`
	// Recent are the E-step's newest assignments, which the gate learns from.
	Recent Assignments `json:"recent,omitzero"`

	// Arithmetic lists the builds and devices that computed the run, in order.
	Arithmetic []Arithmetic `json:"arithmetic"`
	// TargetTokens and TrainingSeconds cover training steps alone. The seconds
	// are reported, and decide nothing.
	TargetTokens    int64   `json:"target_tokens"`
	TrainingSeconds float64 `json:"training_seconds"`
}

// TopicProgress is how one component is doing on its own topic.
type TopicProgress struct {
	// Steps counts its batches of that topic.
	Steps int64 `json:"steps"`
	// Best are the snapshots whose average gave its share of the development set the
	// lowest Perplexity, and Stalls counts the validations since.
	Best       []int64 `json:"best"`
	Perplexity float64 `json:"perplexity"`
	Stalls     int     `json:"stalls"`
}

// needs lists the snapshots that the run may read again.
func (p Progress) needs() []int64 {
	needed := slices.Clone(p.Snapshots)
	for _, topic := range p.Topics {
		needed = append(needed, topic.Best...)
	}
	if p.Best != nil {
		needed = slices.Concat(needed, p.Best.Snapshots, slices.Concat(p.Best.Own...))
	}
	if p.Best != nil && p.Best.StartShare > 0 {
		needed = append(needed, 0)
	}
	return needed
}

// Arithmetic names what computed the steps after FromStep. Equal weights are
// promised only for one build on one kind of device.
type Arithmetic struct {
	FromStep int64  `json:"from_step"`
	Build    string `json:"build"`
	Device   string `json:"device"`
}

// Build names the running program by a hash of its file.
func Build() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = program.Close() }() // it was only read
	hash := xxh3.New()
	_, err = io.Copy(hash, program)
	return fmt.Sprintf("%016x", hash.Sum64()), err
}
