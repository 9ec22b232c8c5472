package step

import (
	"errors"
	"fmt"
	"reflect"

	"chorus/internal/nmt/transformer"
	"chorus/internal/run"
)

// An averager gives means of snapshots' weights, until it is closed.
type averager struct {
	term *run.Term
	open []*run.Model
}

// weights are those of a candidate's component.
func (a *averager) weights(candidate run.Candidate, z int) (run.Vector, error) {
	a.close()
	mean, err := a.mean(candidate.Of(z), z)
	if err != nil || candidate.StartShare == 0 {
		return mean, err
	}
	start, err := a.mean([]int64{0}, z)
	return func(p transformer.Parameter) ([]float32, error) {
		weights, meanErr := mean(p)
		first, startErr := start(p)
		if err := errors.Join(meanErr, startErr); err != nil {
			return nil, err
		}
		for i := range weights {
			weights[i] += float32(float32(candidate.StartShare) * (first[i] - weights[i])) // the conversion forbids fusing
		}
		return weights, nil
	}, err
}

// mean is a component's. A snapshot from the shared start stands for every component.
func (a *averager) mean(snapshots []int64, z int) (run.Vector, error) {
	vectors := make([]run.Vector, len(snapshots))
	for i, step := range snapshots {
		snapshot, err := a.term.OpenSnapshot(step)
		if err == nil {
			a.open = append(a.open, snapshot)
			vectors[i], err = snapshot.Vector(min(z, snapshot.Components-1), run.Weights)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot average the weights of step %d: %w", step, err)
		}
	}
	if len(vectors) == 1 {
		return vectors[0], nil
	}
	var sum []float32
	return func(p transformer.Parameter) ([]float32, error) {
		sum = append(sum[:0], make([]float32, p.Len())...)
		for _, vector := range vectors {
			weights, err := vector(p)
			if err != nil {
				return nil, err
			}
			for i, weight := range weights {
				sum[i] += weight
			}
		}
		for i := range sum {
			sum[i] /= float32(len(vectors))
		}
		return sum, nil
	}, nil
}

func (a *averager) close() {
	for _, snapshot := range a.open {
		snapshot.Close()
	}
	a.open = nil
}

// average returns a component's mean weights, whole.
func (c *coordinator) average(candidate run.Candidate, z int) ([]float32, error) {
	a := averager{term: c.job.Term}
	defer a.close()
	mean, err := a.weights(candidate, z)
	if err != nil {
		return nil, err
	}
	flat := make([]float32, c.job.Model.Size)
	for _, p := range c.job.Model.Parameters {
		values, err := mean(p)
		if err != nil {
			return nil, err
		}
		copy(p.Of(flat), values)
	}
	return flat, nil
}

// publish makes a candidate the run's model, unless it is that already.
func (c *coordinator) publish(best run.Candidate) error {
	if c.published(best) {
		return nil
	}
	description := c.describe()
	description.Step, description.Mix, description.Dev = best.Step(), best.Mix, &best
	snapshot, err := c.job.Term.OpenSnapshot(best.Step())
	if err != nil {
		return err
	}
	description.Gate = snapshot.Gate
	snapshot.Close()
	a := averager{term: c.job.Term}
	defer c.releaseHostMemory()
	defer a.close()
	return c.job.Term.PublishModel(description, func(z int, _ run.Part) (run.Vector, error) { return a.weights(best, z) })
}

func (c *coordinator) published(best run.Candidate) bool {
	model, err := run.OpenModel(c.job.Term.Dir())
	if err != nil {
		return false
	}
	defer model.Close()
	if !reflect.DeepEqual(model.Dev, &best) {
		return false
	}
	_, err = model.WeightsSHA256() // finds damage
	return err == nil
}
