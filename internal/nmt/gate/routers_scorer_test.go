package gate

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"chorus/gpu"
)

// A card sums as the host does. Then fault has its say on each call, counted from 0, which is that for the table.
type card struct {
	gpu.HostTable
	fault         func(call int, sums []float32) error
	calls, tables int
}

func (c *card) call(sums []float32) error {
	c.calls++
	return c.fault(c.calls-1, sums)
}

func (c *card) NewTable(host gpu.HostTable) (gpu.Table, error) {
	if err := c.call(nil); err != nil {
		return nil, err
	}
	c.HostTable = host
	c.tables++
	return c, nil
}

func (c *card) Sum(sums []float32, bags gpu.Bags) error {
	if values := bags.Values(len(c.Bias)); values > gpu.BagValues {
		return fmt.Errorf("%d values are too many", values)
	}
	return errors.Join(c.HostTable.Sum(sums, bags), c.call(sums))
}

func (c *card) Close() { c.tables-- }

func randomRouters(components, sentences int) (shape Shape, weights []float32, sources [][]int32) {
	random, shape := rand.New(rand.NewPCG(1, 0)), Shape{Vocabulary: 60, Buckets: 100, Components: components}
	weights = make([]float32, shape.Layout().Size)
	for i := range weights {
		weights[i] = float32(random.NormFloat64())
	}
	sources, _ = planted(random, []int{0, 1}, sentences)
	return shape, weights, append(sources, nil, []int32{-1, 99})
}

func TestScoresAreThoseOfEachSourceAloneHoweverManySumsTheyTake(t *testing.T) {
	shape, weights, sources := randomRouters(256, 15000)
	sources[9] = make([]int32, gpu.BagValues/2) // too long for a card
	sound := &card{fault: func(int, []float32) error { return nil }}
	scorer := NewScorer(shape, weights, sound)
	got, warning := scorer.Score(sources)
	if scorer.Close(); warning != nil || sound.calls != 4 || sound.tables != 0 {
		t.Fatalf("%d calls left %d tables, and the warning %v", sound.calls, sound.tables, warning)
	}
	for i, source := range sources {
		features, z := shape.appendFeatures(nil, source), i%shape.Components
		sum := weights[len(weights)-shape.Components+z]
		for _, feature := range features {
			sum += weights[int(feature)*shape.Components+z]
		}
		if want := float64(sum) / math.Sqrt(float64(max(1, len(features)))); !(math.Abs(float64(got[i*shape.Components+z])-want) <= 1e-6*math.Abs(want)) {
			t.Fatalf("source %d has %v, want %v", i, got[i*shape.Components+z], want)
		}
	}
}

func TestACardThatFailsChangesNoScore(t *testing.T) {
	shape, weights, sources := randomRouters(3, 20)
	want, _ := NewScorer(shape, weights, nil).Score(sources)
	for _, c := range []struct {
		cause string
		call  int
		fault func(sums []float32, end <-chan struct{}) error
	}{
		{"out of memory", 0, func([]float32, <-chan struct{}) error { return gpu.ErrOutOfMemory }},
		{"differ", 1, func(sums []float32, _ <-chan struct{}) error { sums[7] = math.Nextafter32(sums[7], 99); return nil }},
		{"fell off", 2, func(sums []float32, _ <-chan struct{}) error { clear(sums); return errors.New("it fell off the bus") }},
		{"panic: ouch", 2, func([]float32, <-chan struct{}) error { panic("ouch") }},
		{"not answered", 0, func(_ []float32, end <-chan struct{}) error { <-end; return nil }},
		{"not answered", 2, func(sums []float32, end <-chan struct{}) error { <-end; clear(sums); return nil }},
	} {
		synctest.Test(t, func(t *testing.T) {
			end := make(chan struct{})
			faulty := &card{fault: func(call int, sums []float32) error {
				if call != c.call {
					return nil
				}
				return c.fault(sums, end)
			}}
			scorer, warnings, scores := NewScorer(shape, weights, faulty), []error(nil), [][]float32(nil)
			for range 4 {
				got, warning := scorer.Score(sources)
				if scores = append(scores, got); warning != nil {
					warnings = append(warnings, warning)
				}
			}
			close(end)
			synctest.Wait()
			if slices.ContainsFunc(scores, func(got []float32) bool { return !slices.Equal(got, want) }) {
				t.Errorf("%s: the scores have changed", c.cause)
			}
			if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), c.cause) || faulty.calls > max(c.call, 1)+1 {
				t.Errorf("%s: %d calls gave the warnings %v", c.cause, faulty.calls, warnings)
			}
			if faulty.tables != 0 {
				t.Errorf("%s: its table is not freed", c.cause)
			}
		})
	}
}
