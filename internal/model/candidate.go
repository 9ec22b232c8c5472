package model

// A Candidate is the average of some snapshots, and how it validated.
type Candidate struct {
	// The last of the Snapshots has the gate. Own, if it is there, names other
	// snapshots for each component.
	Snapshots []int64   `json:"snapshots"`
	Own       [][]int64 `json:"own,omitempty"`
	// StartShare is the share of snapshot 0 in the weights. That average has the rest.
	StartShare float64 `json:"start_share,omitempty"`
	// Mix is the way of mixing that scored better, and BLEU its score.
	Mix        string  `json:"mix"`
	BLEU       float64 `json:"bleu"`
	Perplexity float64 `json:"perplexity"`
	// Components has the figures of each one alone, if there are several.
	Components []Quality `json:"components,omitempty"`
	// GateAccuracy is the share of development pairs whose component the gate
	// guesses, and GateMajority what the commonest component alone would get.
	GateAccuracy float64 `json:"gate_accuracy,omitempty"`
	GateMajority float64 `json:"gate_majority,omitempty"`

	// Old is how a fine-tuning's best model does on the development set of the run that it replays.
	Old *Quality `json:"old,omitempty"`
	// Before has the figures of the model that it began with.
	Before *Baseline `json:"before,omitempty"`
}

// A Baseline is how a pretrained model does on the new development set, and on the old one if there is one.
type Baseline struct {
	Quality
	Old *Quality `json:"old,omitempty"`
}

// Quality is how a model or a component does on a development set. A perplexity that is not finite is 0.
type Quality struct {
	BLEU       float64 `json:"bleu"`
	Perplexity float64 `json:"perplexity"`
}

// Step is the step at which the candidate was validated.
func (c Candidate) Step() int64 { return c.Snapshots[len(c.Snapshots)-1] }

// Of returns the snapshots that are averaged for a component.
func (c Candidate) Of(z int) []int64 {
	if c.Own != nil {
		return c.Own[z]
	}
	return c.Snapshots
}
