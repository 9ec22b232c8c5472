package summary

import (
	"errors"

	"chorus/internal/corpus/store"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/train"
	"chorus/internal/train/routing"
)

// samplePairs bounds the time and memory, whatever the size of the corpus.
const samplePairs = 20_000

// OfRun describes the components of the run in dir, as of a checkpoint's progress. It returns none if they all learn
// from the same pairs. An error means only that the pairs or their components cannot be had.
func OfRun(dir string, stored *settings.Stored, progress run.Progress) (_ []Summary, err error) {
	if len(progress.Updates) < 2 {
		return nil, nil
	}
	job := new(train.Plan)
	defer func() { err = errors.Join(err, job.Close()) }()
	if job.Data, err = run.FindData(dir, stored.Fingerprint()); err != nil {
		return nil, err
	}
	if job.Settings, _, err = stored.Settings(job.Data); err != nil {
		return nil, err
	}
	switch s := job.Settings; {
	case s.SplitsByTopic() || progress.Topics != nil:
		return ofTopics(dir, job, progress)
	case progress.Recent.IsZero() && progress.Gate != nil:
		return FromGate(progress.Gate, job.Data.Vocabularies.Source), nil
	case s.Strategy == settings.Uniform && !s.Finetunes():
		return OfSample(job.Data, uniformSample(job))
	}
	return OfSample(job.Data, progress.Recent)
}

func ofTopics(dir string, job *train.Plan, progress run.Progress) (_ []Summary, err error) {
	if job.Topics, err = run.OpenTopicLabels(dir, job.Data, job.Settings.Components); err != nil {
		return nil, err
	}
	job.Settings.Strategy = settings.Topic // a stored run may be within its --topic-steps
	topics := job.Strategy().(routing.Partition)
	sample := topics.Sample(samplePairs, job.Settings.Seed)
	if err := job.Topics.Err(); err != nil {
		return nil, err
	}
	summaries, err := OfSample(job.Data, sample)
	for z := range summaries {
		var steps int64
		if z < len(progress.Topics) {
			steps = progress.Topics[z].Steps
		}
		summaries[z].Pairs, summaries[z].Epochs = job.Topics.Size(z), topics.PartEpochs(z, steps)
	}
	return summaries, err
}

// uniformSample returns the pairs of the first steps after the shared start.
func uniformSample(job *train.Plan) (sample run.Assignments) {
	order, strategy := job.Order(), job.Strategy()
	for number := order.SharedSteps; int64(len(sample.Pairs)) < min(samplePairs, store.Places(order.Ranges)); number++ {
		pairs, _ := strategy.Pairs(number, nil) // it reads no file
		for i, pair := range pairs {
			shares := make([]float32, order.Components)
			shares[i/order.Batch] = 1
			sample.Pairs, sample.Shares = append(sample.Pairs, pair), append(sample.Shares, shares...)
		}
	}
	return sample
}
