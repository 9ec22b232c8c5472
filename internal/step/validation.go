package step

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"chorus/internal/nmt/gate"
	"chorus/internal/nmt/metrics"
	"chorus/internal/nmt/mixture"
	"chorus/internal/run"
	"chorus/messages"
)

// mixes are the ways of mixing that validation tries. The first wins a tie.
var mixes = []mixture.Mix{mixture.Posterior, mixture.Fixed}

// A validation weighs the newest weights against the average of the last
// snapshots, and with topics against each component's own best, by perplexity. It
// then translates greedily with the winner.
type validation struct {
	pairs     []*messages.Pair
	old       []*messages.Pair // of the run that is replayed; they decide nothing
	snapshots []int64
	gate      *gate.Gate
	topics    []run.TopicProgress

	candidate run.Candidate
	weights   []*messages.Vector // the candidate's, or nil if there is none
}

func (c *coordinator) validateOnSchedule() error {
	return c.validate(func(p run.Progress) error {
		c.reportResting(p.Topics)
		c.progress = p
		if p.Best != nil && p.Best.Step() == p.Step {
			if err := c.publish(*p.Best); err != nil {
				return err
			}
		}
		return c.next()
	})
}

// validate passes on the progress as a validation at this step leaves it.
func (c *coordinator) validate(then func(run.Progress) error) (err error) {
	step, description := c.progress.Step, c.describe()
	if description.Gate, err = c.teachGate(); err != nil {
		return err
	}
	if err := c.job.Term.SaveSnapshot(description, c.fromShards()); err != nil {
		return err
	}
	c.releaseHostMemory()
	snapshots := slices.Compact(append(slices.Clone(c.progress.Snapshots), step))
	v := &validation{snapshots: snapshots[max(0, len(snapshots)-c.job.Settings.Average):], gate: description.Gate, topics: c.nextTopics()}

	conclude := func() error {
		if split := c.job.Split; split != nil && split.Err() != nil {
			return split.Err()
		}
		c.recallLent()
		progress := v.judge(c.progress)
		record := newValidationRecord(v, progress)
		if err := c.job.Term.Log(record); err != nil {
			return err
		}
		c.job.Observer.Validated(record)
		return then(progress)
	}
	compare := func() error { return c.compareWithStart(v, conclude) }
	translate := func() error { return c.translate(v, compare) }
	ownBests := func() error { return c.considerOwnBests(v, translate) }
	c.feed(&messages.Feed{Development: true}, func(pairs []*messages.Pair) error {
		own := len(pairs) - c.job.Settings.ReplayDevPairs
		if own < 1 {
			return fmt.Errorf("the development set has %d pairs, too few for what %s says: undo the change to that file", len(pairs), run.SettingsFile)
		}
		v.pairs, v.old = pairs[:own], pairs[own:]
		for i, logPrior := range logPriors(v.gate, description.Components, pairs) {
			pairs[i].LogPriors = logPrior
		}
		newest := run.Candidate{Snapshots: []int64{step}, StartShare: c.job.Settings.StartShare}
		average := func() error {
			if len(v.snapshots) == 1 {
				return ownBests()
			}
			return c.considerAverage(v, run.Candidate{Snapshots: v.snapshots, StartShare: newest.StartShare}, ownBests)
		}
		if newest.StartShare > 0 {
			return c.considerAverage(v, newest, average)
		}
		c.consider(v, newest, c.currentWeights(), average)
		return nil
	})
	return nil
}

func (c *coordinator) considerOwnBests(v *validation, then func() error) error {
	candidate := run.Candidate{Snapshots: []int64{c.progress.Step}}
	for _, topic := range v.topics {
		if topic.Best == nil {
			return then()
		}
		candidate.Own = append(candidate.Own, topic.Best)
	}
	if !slices.ContainsFunc(candidate.Own, func(own []int64) bool { return !slices.Equal(own, v.candidate.Snapshots) }) {
		return then()
	}
	return c.considerAverage(v, candidate, then)
}

func (c *coordinator) considerAverage(v *validation, candidate run.Candidate, then func() error) error {
	weights := make([]*messages.Vector, len(c.progress.Updates))
	for z := range weights {
		average, err := c.average(candidate, z)
		if errors.Is(err, run.ErrDamaged) {
			c.note(run.EventFault, fmt.Sprintf("%v: averaging starts again from step %d", err, c.progress.Step))
			if v.snapshots = []int64{c.progress.Step}; candidate.Own != nil {
				v.topics[z].Best, v.topics[z].Perplexity = nil, 0
			}
			return then()
		} else if err != nil {
			return err
		}
		weights[z] = c.lend(average)
	}
	c.consider(v, candidate, weights, then)
	return nil
}

// consider takes a candidate, with its weights, if its perplexity is the lowest yet.
func (c *coordinator) consider(v *validation, candidate run.Candidate, weights []*messages.Vector, then func() error) {
	c.score(v.pairs, weights, func(scores []float32) error {
		if candidate.Own == nil {
			c.judgeTopics(v, candidate.Snapshots, scores)
		}
		candidate.Perplexity = mixturePerplexity(v.pairs, scores, len(weights))
		if finite(candidate.Perplexity) && (v.weights == nil || candidate.Perplexity < v.candidate.Perplexity) {
			candidate.GateAccuracy, candidate.GateMajority = c.testGate(v, scores)
			candidate.Components = ownPerplexities(v.pairs, scores, len(weights))
			v.candidate, v.weights = candidate, weights
		}
		return then()
	})
}

func mixturePerplexity(pairs []*messages.Pair, scores []float32, k int) float64 {
	var logProb float64
	for i, pair := range pairs {
		logProb += mixture.Start(mixture.Posterior, pair.LogPriors).Extend(scores[i*k:][:k]).LogProb // Eq. 1
	}
	return math.Exp(-logProb / float64(targetTokens(pairs)))
}

func ownPerplexities(pairs []*messages.Pair, scores []float32, k int) (qualities []run.Quality) {
	for z := 0; z < k && k > 1; z++ {
		var logProb float64
		for i := range pairs {
			logProb += float64(scores[i*k+z])
		}
		qualities = append(qualities, run.Quality{})
		if perplexity := math.Exp(-logProb / float64(targetTokens(pairs))); finite(perplexity) {
			qualities[z].Perplexity = perplexity
		}
	}
	return qualities
}

// translate gives the candidate its BLEU, with the better way of mixing, and each
// component its own.
func (c *coordinator) translate(v *validation, then func() error) error {
	if v.weights == nil || c.job.Data.Monolingual() {
		v.candidate.Mix = string(mixes[0])
		return then()
	}
	tried := mixes[:min(len(mixes), len(v.weights))]
	bleus := make([]float64, len(tried))
	translated := countdown(len(tried)+len(v.candidate.Components), func() error {
		best := likeliest(bleus)
		v.candidate.Mix, v.candidate.BLEU = string(tried[best]), bleus[best]
		return then()
	})
	for i, mix := range tried {
		c.measureBLEU(v.pairs, 0, v.weights, mix, &bleus[i], translated)
	}
	for z := range v.candidate.Components {
		c.measureBLEU(v.pairs, z, v.weights[z:z+1], mixes[0], &v.candidate.Components[z].BLEU, translated)
	}
	return nil
}

// measureBLEU translates greedily with the components from first on, whose weights are given.
func (c *coordinator) measureBLEU(pairs []*messages.Pair, first int, weights []*messages.Vector, mix mixture.Mix, bleu *float64, then func() error) {
	translations := make([]*messages.Pair, len(pairs))
	c.spread(pairs, c.job.Settings.Replicas, func() *messages.Task {
		return &messages.Task{Kind: messages.Task_KIND_DECODE, Component: int32(first), Weights: weights, Mix: string(mix)}
	}, func(first int, result *messages.TaskResult) {
		copy(translations[first:], result.Translations)
	}, func() error {
		*bleu = c.bleu(translations, pairs)
		return then()
	})
}

func (c *coordinator) bleu(translations, references []*messages.Pair) float64 {
	vocabularies := c.job.Data.Vocabularies
	bleu := metrics.NewBLEU(metrics.TokenizerFor(vocabularies.To))
	for i, translation := range translations {
		bleu.Add(vocabularies.Target.Decode(translation.Target), vocabularies.Target.Decode(references[i].Target))
	}
	return bleu.Score()
}

// judge returns the progress after this validation. The best model is the one
// with the highest BLEU; a run goes on while either that or perplexity improves.
func (v *validation) judge(p run.Progress) run.Progress {
	p.ValidatedStep, p.Snapshots, p.Gate, p.Topics = p.Step, v.snapshots, v.gate, v.topics
	p.Stalls++
	if v.weights == nil {
		return p
	}
	candidate := &v.candidate
	if p.Best == nil || candidate.Perplexity < p.LowestPerplexity {
		p.LowestPerplexity, p.Stalls = candidate.Perplexity, 0
	}
	if v.beats(p.Best) {
		p.Best, p.Stalls = candidate, 0
	}
	return p
}

func (v *validation) beats(best *run.Candidate) bool {
	return v.weights != nil && (best == nil || v.candidate.BLEU > best.BLEU || (v.candidate.BLEU == best.BLEU && v.candidate.Perplexity < best.Perplexity))
}
