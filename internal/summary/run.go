package summary

import (
	"errors"

	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/step"
)

// samplePairs bounds the time and memory, whatever the size of the corpus.
const samplePairs = 20_000

// OfRun describes the components of the run in dir, as of a checkpoint's progress. It returns none if they all learn
// from the same pairs. An error means only that the pairs or their components cannot be had.
func OfRun(dir string, stored *settings.Stored, progress run.Progress) (_ []Summary, err error) {
	if len(progress.Updates) < 2 {
		return nil, nil
	}
	job := new(step.Job)
	defer func() { err = errors.Join(err, job.Close()) }()
	if job.Data, err = run.FindData(dir, stored.Fingerprint()); err != nil {
		return nil, err
	}
	if job.Settings, _, err = stored.Settings(job.Data); err != nil {
		return nil, err
	}
	switch s := job.Settings; {
	case s.SplitsByTopic() && (s.Strategy == settings.Topic || progress.Topics != nil):
		return ofTopics(dir, job, progress)
	case progress.Recent.IsZero() && progress.Gate != nil:
		return FromGate(progress.Gate, job.Data.Vocabularies.Source), nil
	case s.Strategy == settings.Uniform && !s.Finetunes():
		return OfSample(job.Data, uniformSample(job.Order()))
	}
	return OfSample(job.Data, progress.Recent)
}

func ofTopics(dir string, job *step.Job, progress run.Progress) (_ []Summary, err error) {
	if job.Split, err = run.OpenSplit(dir, job.Data, job.Settings.Components); err != nil {
		return nil, err
	}
	sample := job.TopicSample(samplePairs, job.Settings.Seed)
	if err := job.Split.Err(); err != nil {
		return nil, err
	}
	summaries, err := OfSample(job.Data, sample)
	for z := range summaries {
		var steps int64
		if z < len(progress.Topics) {
			steps = progress.Topics[z].Steps
		}
		summaries[z].Pairs, summaries[z].Epochs = job.Split.Size(z), job.Order().TopicEpochs(z, steps)
	}
	return summaries, err
}

// uniformSample returns the pairs of the first steps after the shared start.
func uniformSample(order step.Order) (sample run.Assignments) {
	for number := order.SharedSteps; int64(len(sample.Pairs)) < min(samplePairs, store.Places(order.Stretches)); number++ {
		for i, pair := range order.Indexes(number) {
			shares := make([]float32, order.Components)
			shares[i/order.Batch] = 1
			sample.Pairs, sample.Shares = append(sample.Pairs, pair), append(sample.Shares, shares...)
		}
	}
	return sample
}
