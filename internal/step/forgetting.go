package step

import (
	"chorus/internal/nmt/mixture"
	"chorus/internal/run"
)

// compareWithStart gives a fine-tuning's new best model its scores on the old development
// set, and those of step 0 on both sets. Any other candidate is not worth the time.
func (c *coordinator) compareWithStart(v *validation, then func() error) error {
	best, candidate := c.progress.Best, &v.candidate
	if !c.job.Settings.Finetunes() || !v.beats(best) {
		return then()
	}
	return c.measureOld(v, func() error {
		if best != nil {
			candidate.Before = best.Before
		} else if c.progress.Step == 0 {
			candidate.Before = &run.Baseline{Quality: run.Quality{BLEU: candidate.BLEU, Perplexity: candidate.Perplexity}, Old: candidate.Old}
		}
		return then()
	})
}

func (c *coordinator) measureOld(v *validation, then func() error) error {
	if len(v.old) == 0 {
		return then()
	}
	c.score(v.old, v.weights, func(scores []float32) error {
		perplexity := mixturePerplexity(v.old, scores, len(v.weights))
		if !finite(perplexity) {
			return then()
		}
		if v.candidate.Old = (&run.Quality{Perplexity: perplexity}); c.job.Data.Monolingual() {
			return then()
		}
		c.measureBLEU(v.old, 0, v.weights, mixture.Mix(v.candidate.Mix), &v.candidate.Old.BLEU, then)
		return nil
	})
	return nil
}
