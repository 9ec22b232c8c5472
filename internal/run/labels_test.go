package run

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
)

func labelledData(t *testing.T, pairs, devPairs int) *store.Data {
	t.Helper()
	dir := t.TempDir()
	w := store.NewWriter(dir, testVocabularies())
	for list, count := range map[*store.PairWriter]int{w.Train: pairs, w.Dev: devPairs} {
		for range count {
			check(list.Add(store.Pair{}))
		}
	}
	must(w.Finish(nil, nil))
	data := must(store.Open(dir))
	t.Cleanup(func() { check(data.Close()) })
	return data
}

func randomLabels(seed uint64, pairs *store.Pairs, components int) []uint8 {
	random, labels := rand.New(rand.NewPCG(seed, 0)), make([]uint8, pairs.Len())
	for i := range labels {
		// The long runs leave some blocks without some components.
		if labels[i] = uint8(random.IntN(components)); i/1500%2 == 1 {
			labels[i] = 0
		}
	}
	return labels
}

func publishLabels(ctx context.Context, term *Term, data *store.Data, components int, train, dev []uint8) error {
	return term.WriteTopicLabels(ctx, data, components, func(_ context.Context, pairs *store.Pairs, emit func([]uint8) error) error {
		for chunk := range slices.Chunk(map[*store.Pairs][]uint8{data.Train: train, data.Dev: dev}[pairs], 333) {
			if err := emit(chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

func wantLabels(t *testing.T, dir string, data *store.Data, components int, train, dev []uint8) {
	t.Helper()
	s := must(OpenTopicLabels(dir, data, components))
	defer func() { check(errors.Join(s.Err(), s.Close())) }()
	seen := make([]int64, components)
	for pair, z := range train {
		if label, place := s.Label(int64(pair)), s.Pair(int(z), seen[z]); label != int(z) || place != int64(pair) {
			t.Fatalf("pair %d of component %d has label %d, and in its place is %d", pair, z, label, place)
		}
		seen[z]++
	}
	for z, size := range seen {
		if s.Size(z) != size {
			t.Errorf("component %d has %d pairs, want %d", z, s.Size(z), size)
		}
	}
	for i, z := range dev {
		if s.DevLabel(int64(i)) != int(z) {
			t.Fatalf("development pair %d has label %d, want %d", i, s.DevLabel(int64(i)), z)
		}
	}
}

func TestLabelsComeBack(t *testing.T) {
	for _, c := range []struct{ pairs, devPairs, components int }{{1, 1, 1}, {1024, 1025, 3}, {1025, 1024, 2}, {9000, 5, maxTopics}} {
		term, data := newRun(t), labelledData(t, c.pairs, c.devPairs)
		train, dev := randomLabels(1, data.Train, c.components), randomLabels(2, data.Dev, c.components)
		check(publishLabels(t.Context(), term, data, c.components, train, dev))
		wantLabels(t, term.Dir(), data, c.components, train, dev)
		wantNames(t, term.fence.Load().Staging)
	}
}

func TestAnEmptyComponentGetsEveryOtherPairOfTheLargest(t *testing.T) {
	term, data := newRun(t), labelledData(t, 8, 4)
	check(publishLabels(t.Context(), term, data, 5, []uint8{1, 1, 1, 4, 1, 1, 1, 1}, []uint8{1, 1, 1, 1}))
	wantLabels(t, term.Dir(), data, 5, []uint8{1, 0, 2, 4, 3, 1, 0, 2}, []uint8{1, 0, 2, 3})
}

func TestBadLabelsAreRefused(t *testing.T) {
	term, data, good := newRun(t), labelledData(t, 3, 3), []uint8{0, 1, 0}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, publishLabels(cancelled, term, data, 2, good, good), context.Canceled)
	wantError(t, publishLabels(t.Context(), term, data, 2, good, []uint8{0, 2, 0}), nil, "topic 2")
	wantError(t, publishLabels(t.Context(), term, data, 2, good[:2], good), nil, "2 topic labels", "3 pairs")
	wantError(t, publishLabels(t.Context(), term, data, 4, good, good), nil, "too few")
	wantError(t, publishLabels(t.Context(), term, data, 257, good, good), nil, "from 1 to 256")
	_, err := OpenTopicLabels(term.Dir(), data, 2)
	wantError(t, err, fs.ErrNotExist)

	check(publishLabels(t.Context(), term, data, 2, good, good))
	_, err = OpenTopicLabels(term.Dir(), data, 3)
	wantError(t, err, nil, "2 topics, not 3")
	_, err = OpenTopicLabels(term.Dir(), labelledData(t, 3, 2), 2)
	wantError(t, err, nil, "another corpus")
}

func TestLabelsAreWholeOrAbsentWhicheverCallFails(t *testing.T) {
	data, labels := labelledData(t, 3, 3), []uint8{0, 1, 0}
	for _, depose := range []bool{false, true} {
		for at := 1; ; at++ {
			d := &testDisk{}
			term, hindered, calls := take(t, t.TempDir(), patient(d)), "", 0
			d.before = func(call, _ string) error {
				if calls++; calls != at {
					return nil
				}
				if hindered = call; depose {
					take(t, term.Dir(), impatient())
					return nil
				}
				return syscall.EIO
			}
			err := publishLabels(t.Context(), term, data, 2, labels, labels)
			d.before = nil
			published := disk.Exists(filepath.Join(term.Dir(), labelsFile))
			if published {
				wantLabels(t, term.Dir(), data, 2, labels, labels)
			}
			if err == nil && !published || depose && hindered != "" && !errors.Is(err, ErrDeposed) || hindered == "rename" && published {
				t.Errorf("call %d, %q, deposed %t: got %v, published %t", at, hindered, depose, err, published)
			}
			if hindered == "" {
				check(err)
				break
			}
		}
	}
}

func TestDamageToLabelsIsNoticedAndStaysInRange(t *testing.T) {
	term, data := newRun(t), labelledData(t, 2100, 9)
	check(publishLabels(t.Context(), term, data, 3, randomLabels(1, data.Train, 3), randomLabels(2, data.Dev, 3)))
	path := filepath.Join(term.Dir(), labelsFile)
	whole := must(os.ReadFile(path))
	readAll := func(s *TopicLabels) {
		for z := range 3 {
			for i := int64(0); i < s.Size(z); i += 50 {
				pair := s.Pair(z, i)
				if pair < 0 || pair >= 2100 || s.Label(pair) >= 3 || s.DevLabel(i%9) >= 3 {
					t.Fatal("an answer is out of range")
				}
			}
		}
	}
	for place := 0; place < len(whole); place += 7 {
		changed := slices.Clone(whole)
		changed[place] ^= 0x84
		check(os.WriteFile(path, changed, 0o666))
		s, err := OpenTopicLabels(term.Dir(), data, 3)
		if err == nil {
			readAll(s)
			err = errors.Join(s.Err(), s.Close())
		}
		wantError(t, err, disk.ErrDamaged, path)
	}

	check(os.WriteFile(path, whole, 0o666))
	s := must(OpenTopicLabels(term.Dir(), data, 3))
	for _, size := range []int{len(whole) - 1, 100, 0} {
		check(os.Truncate(path, int64(size)))
		_, err := OpenTopicLabels(term.Dir(), data, 3)
		wantError(t, err, disk.ErrDamaged, path)
	}
	readAll(s)
	wantError(t, errors.Join(s.Err(), s.Close()), disk.ErrDamaged, path)
}
