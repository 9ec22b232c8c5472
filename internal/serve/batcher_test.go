package serve

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// bracket translates x as [x], with [x]2, [x]3 and so on behind it.
func bracket(_ context.Context, lines []string, nBest int) ([][]string, error) {
	lists := make([][]string, len(lines))
	for i, line := range lines {
		lists[i] = []string{"[" + line + "]"}
		for rank := 2; rank <= nBest; rank++ {
			lists[i] = append(lists[i], fmt.Sprint(lists[i][0], rank))
		}
	}
	return lists, nil
}

// A slowModel takes a second of synctest's clock for a batch, and fails on the line "bad".
type slowModel struct {
	*batcher
	batches [][]string
}

func withSlowModel(t *testing.T, batchBytes int, test func(*testing.T, *slowModel)) {
	synctest.Test(t, func(t *testing.T) {
		m := &slowModel{}
		m.batcher = newBatcher(func(ctx context.Context, lines []string, nBest int) ([][]string, error) {
			m.batches = append(m.batches, lines)
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			if slices.Contains(lines, "bad") {
				return nil, errors.New("bad line")
			}
			return bracket(ctx, lines, nBest)
		}, batchBytes)
		go m.run(t.Context())
		test(t, m)
	})
}

func (m *slowModel) mustTake(t *testing.T, want time.Duration) {
	t.Helper()
	start := time.Now()
	if _, err := m.submit(t.Context(), []string{"s"}, 1); err != nil || time.Since(start) != want {
		t.Errorf("a line took %v and gave %v, want %v", time.Since(start), err, want)
	}
}

func TestEachJobGetsItsOwnAnswerWhateverTheOthersDo(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		withSlowModel(t, 1+random.IntN(200), func(t *testing.T, m *slowModel) {
			var clients sync.WaitGroup
			for client := range 40 {
				lines, nBest := make([]string, 1+random.IntN(12)), 1+random.IntN(3)
				for i := range lines {
					lines[i] = fmt.Sprint(client, ".", i)
				}
				delay, leaves := time.Duration(random.IntN(5000))*time.Millisecond, random.IntN(4) == 0
				clients.Go(func() {
					time.Sleep(delay)
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					if leaves {
						time.AfterFunc(delay/2, cancel)
					}
					want, _ := bracket(ctx, lines, nBest)
					got, err := m.submit(ctx, lines, nBest)
					if left := leaves && err != nil; !left && !reflect.DeepEqual(got, want) {
						t.Errorf("seed %d: got %q and %v, want %q", seed, got, err, want)
					}
				})
			}
			clients.Wait()
			if waiting, _ := m.backlog(); waiting != 0 {
				t.Errorf("seed %d: %d jobs are left", seed, waiting)
			}
		})
	}
}

func TestALoneClientNeverWaits(t *testing.T) {
	withSlowModel(t, 100, func(t *testing.T, m *slowModel) {
		for range 3 {
			m.mustTake(t, time.Second)
		}
	})
}

func TestClientsInALoopShareOneBatch(t *testing.T) {
	withSlowModel(t, 1000, func(t *testing.T, m *slowModel) {
		var clients sync.WaitGroup
		for client := range 64 {
			clients.Go(func() {
				for range 6 {
					time.Sleep(time.Duration(client) * 50 * time.Microsecond)
					_, _ = m.submit(t.Context(), []string{"x"}, 1)
				}
			})
		}
		clients.Wait()
		if len(m.batches) != 7 || len(m.batches[1]) != 64 {
			t.Errorf("got %d batches, the second of %d lines", len(m.batches), len(m.batches[1]))
		}
	})
}

func TestALongJobTakesTurnsAndEndsWithItsClient(t *testing.T) {
	withSlowModel(t, 10, func(t *testing.T, m *slowModel) {
		ctx, leave := context.WithCancel(t.Context())
		go func() { _, _ = m.submit(ctx, slices.Repeat([]string{"x"}, 1000), 1) }()
		synctest.Wait()
		m.mustTake(t, 2*time.Second)

		synctest.Wait()
		leave()
		synctest.Wait()
		m.mustTake(t, time.Second) // the third batch was abandoned
		if len(m.batches) != 4 || len(m.batches[3]) != 1 {
			t.Errorf("got batches %q", m.batches)
		}
	})
}

func TestAFailureEndsOnlyItsBatchsJobs(t *testing.T) {
	withSlowModel(t, 4, func(t *testing.T, m *slowModel) {
		if _, err := m.submit(t.Context(), []string{"a", "bad", "never"}, 1); err == nil {
			t.Error("no error")
		}
		m.mustTake(t, time.Second)
	})
}
