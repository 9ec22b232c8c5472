package run

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"chorus/internal/disk"
	"chorus/internal/model"
)

func checkpointDir(term *Term, step int64) string {
	return filepath.Join(term.Dir(), checkpointsDir, stepName(step))
}

func TestCheckpointKeepsProgressExactly(t *testing.T) {
	term := newRun(t)
	if checkpoint, err := term.RestoreCheckpoint(testSlots, nil); checkpoint != nil || err != nil {
		t.Fatalf("a new run restored %v, %v", checkpoint, err)
	}
	want := Progress{
		Step: 7, Updates: []int64{7, 1<<53 + 1}, Snapshots: []int64{3, 6}, LowestPerplexity: 1.0 / 3, Stalls: 2,
		Best:       &model.Candidate{Snapshots: []int64{3}, Mix: "fixed", BLEU: 0.1, Perplexity: 1e300},
		Arithmetic: []Arithmetic{{Build: "a", Device: "b"}},
	}
	var calls []string
	check(term.WriteCheckpoint(describe(7), want, testSlots, func(component int, part string) (model.Vector, error) {
		calls = append(calls, numberName(int64(component))+part)
		return vectors(7)(component, part)
	}, 1))
	if got := strings.Join(calls, " "); got != "0weights 0velocity 0mean 1weights 1velocity 1mean" {
		t.Errorf("the source was asked for %s", got)
	}
	check(term.WriteCheckpoint(describe(7), Progress{Step: 7}, testSlots, nil, 1))
	checkpoint := must(term.RestoreCheckpoint(testSlots, nil))
	if !reflect.DeepEqual(checkpoint.Progress, want) {
		t.Errorf("got %+v", checkpoint.Progress)
	}
	wantWhole(t, checkpoint.Model, 7)
}

func TestRefusedSaveLeavesNothing(t *testing.T) {
	term, lost := newRun(t), errors.New("lost")
	wantError(t, save(term, 1, 0), nil, "keep 0")
	wantError(t, term.WriteCheckpoint(describe(1), Progress{Step: 2}, testSlots, vectors(1), 1), nil, "step 2")
	wantError(t, term.PublishModel(describe(1), func(int, string) (model.Vector, error) { return nil, lost }), lost)
	wantError(t, term.PublishModel(describe(1), func(int, string) (model.Vector, error) { return model.Flat(nil), nil }), nil, "0 values")
	wantError(t, term.PublishModel(model.Description{Components: 1}, vectors(1)), nil, "vocabulary")
	wantNames(t, term.Dir(), stagingDir, termsDir)
	wantNames(t, term.fence.Load().Staging)
}

func TestPruning(t *testing.T) {
	term := newRun(t)
	for step := range int64(5) {
		check(snapshot(term, step))
	}
	best := Progress{Step: 9, Snapshots: []int64{2, 3}, Best: &model.Candidate{Snapshots: []int64{0}}}
	check(term.WriteCheckpoint(describe(9), best, testSlots, vectors(9), 2))
	check(save(term, 10, 2, 3))
	wantNames(t, filepath.Join(term.Dir(), snapshotsDir), "step-0", "step-2", "step-3")

	held := must(OpenModel(checkpointDir(term, 9)))
	check(save(term, 100, 2))
	wantNames(t, filepath.Join(term.Dir(), snapshotsDir), "step-3")
	if steps := must(CheckpointSteps(term.Dir())); !slices.Equal(steps, []int64{10, 100}) {
		t.Errorf("kept %v", steps)
	}
	wantWhole(t, held, 9)
	_, err := term.OpenSnapshot(2)
	wantError(t, err, disk.ErrDamaged, "step-2", "missing")
}

func TestDamageToAnyFileIsFound(t *testing.T) {
	term := newRun(t)
	check(errors.Join(save(term, 1, 2), save(term, 2, 2)))
	for _, entry := range must(os.ReadDir(checkpointDir(term, 2))) {
		path := filepath.Join(checkpointDir(term, 2), entry.Name())
		whole := must(os.ReadFile(path))
		wantNoticed := func(how string) {
			var notes []string
			checkpoint := must(LatestCheckpoint(term.Dir(), func(note string) { notes = append(notes, note) }))
			checkpoint.Close()
			if checkpoint.Step != 1 || len(notes) != 1 || !strings.Contains(notes[0], path) {
				t.Errorf("with %s %s, got step %d and %q", entry.Name(), how, checkpoint.Step, notes)
			}
		}
		for _, at := range []int{0, 7, 20, len(whole) / 2, len(whole) - 1} {
			flipped := slices.Clone(whole)
			flipped[at] ^= 0x40
			check(os.WriteFile(path, flipped, 0o666))
			wantNoticed("flipped")
			check(os.WriteFile(path, whole[:at], 0o666))
			wantNoticed("cut")
		}
		check(os.WriteFile(path, append(whole, ' '), 0o666))
		wantNoticed("longer")
		check(os.Remove(path))
		wantNoticed("missing")
		check(os.WriteFile(path, whole, 0o666))
	}
	wantWhole(t, must(LatestCheckpoint(term.Dir(), nil)).Model, 2)
}

func TestRestoreSetsDamageAside(t *testing.T) {
	term := newRun(t)
	check(errors.Join(term.Log(1), save(term, 1, 2), term.Log(2), save(term, 2, 2)))
	edit(filepath.Join(checkpointDir(term, 2), "component-1.velocity.safetensors"), flipLast)
	want := must(model.FolderSHA256(checkpointDir(term, 2)))

	var notes string
	wantWhole(t, must(term.RestoreCheckpoint(testSlots, func(note string) { notes += note })).Model, 1)
	aside := filepath.Join(term.Dir(), damagedDir, "step-2-term-1")
	if !strings.Contains(notes, aside) || must(model.FolderSHA256(aside)) != want || saved(term.Dir())[metricsFile] != "1\n" {
		t.Errorf("the checkpoint was not set aside: %s", notes)
	}
	check(save(term, 2, 2))
	wantWhole(t, must(term.RestoreCheckpoint(testSlots, nil)).Model, 2)
}

func TestRestoreThatFailsChangesNothing(t *testing.T) {
	for words, spoil := range map[string]func(older, newer string){
		"every checkpoint": func(older, newer string) {
			edit(filepath.Join(older, "progress.json"), flipLast)
			edit(filepath.Join(newer, "component-0.mean.safetensors"), flipLast)
		},
		"use a newer Chorus": func(_, newer string) { makeNewer(newer) },
		// Unlike a lack of permission, a loop stops root too.
		"symbolic links": func(_, newer string) {
			path := filepath.Join(newer, "component-0.mean.safetensors")
			check(errors.Join(os.Remove(path), os.Symlink(path, path)))
		},
	} {
		term := newRun(t)
		check(errors.Join(save(term, 1, 2), save(term, 2, 2), term.Log(3)))
		spoil(checkpointDir(term, 1), checkpointDir(term, 2))
		_, err := term.RestoreCheckpoint(testSlots, func(note string) { t.Error(note) })
		wantError(t, err, nil, words)
		if errors.Is(err, disk.ErrDamaged) != (words == "every checkpoint") {
			t.Errorf("wrong kind of error: %v", err)
		}
		wantNames(t, filepath.Join(term.Dir(), checkpointsDir), "step-1", "step-2")
		if got := string(must(os.ReadFile(filepath.Join(term.Dir(), metricsFile)))); got != "3\n" {
			t.Errorf("the metrics are %q", got)
		}
	}
}

func TestAnotherOptimisersCheckpointIsRefusedAndKept(t *testing.T) {
	term := newRun(t)
	check(errors.Join(save(term, 1, 1), term.Log(2)))
	want := saved(term.Dir())
	for _, slots := range [][]string{nil, {"mean"}, {"mean", "variance"}, {"mean", "velocity", "more"}} {
		_, err := term.RestoreCheckpoint(slots, nil)
		wantError(t, err, nil, "step-1", "velocity", SettingsFile)
	}
	if !maps.Equal(saved(term.Dir()), want) {
		t.Error("the run changed")
	}
}

func TestRestoreCutsMetrics(t *testing.T) {
	term := newRun(t)
	path := filepath.Join(term.Dir(), metricsFile)
	wantAfterRestore := func(want string) {
		t.Helper()
		if checkpoint := must(term.RestoreCheckpoint(testSlots, nil)); checkpoint != nil {
			checkpoint.Close()
		}
		check(term.Log(map[string]int{"step": 5}))
		if got := string(must(os.ReadFile(path))); got != want+"{\"step\":5}\n" {
			t.Errorf("got %q after %q", got, want)
		}
	}
	check(term.Log(1))
	wantAfterRestore("")
	check(errors.Join(os.Remove(path), term.Log(10), term.Log(20), save(term, 1, 1), term.Log(30)))
	wantAfterRestore("10\n20\n")
	check(os.Truncate(path, 4))
	wantAfterRestore("10\n")
	check(os.Remove(path))
	wantAfterRestore("")
}

func TestReadersChangeNothing(t *testing.T) {
	term := newRun(t)
	check(errors.Join(save(term, 1, 2), save(term, 2, 2), term.Log(3)))
	edit(filepath.Join(checkpointDir(term, 2), "component-1.safetensors"), flipLast)
	want := saved(term.Dir())
	wantWhole(t, must(OpenModel(term.Dir())), 1)
	if !maps.Equal(saved(term.Dir()), want) {
		t.Error("the run changed")
	}
}
