package run

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
	"chorus/internal/model"
	"chorus/internal/nmt/gate"
)

func TestOpenModelFindsOrExplains(t *testing.T) {
	term, data, other := newRun(t), t.TempDir(), t.TempDir()
	must(store.NewWriter(data, testVocabularies()).Finish(nil, nil))
	check(os.WriteFile(filepath.Join(other, "manifest.json"), []byte("{}"), 0o666))
	for path, words := range map[string]string{
		term.Dir():                            "no checkpoint yet",
		filepath.Join(term.Dir(), ModelDir):   "there is no model",
		data:                                  "prepared data",
		other:                                 "no model and no run",
		filepath.Join(other, "manifest.json"): "is a file",
		filepath.Join(other, "absent"):        "there is no model",
	} {
		_, err := OpenModel(path)
		wantError(t, err, nil, path, words)
	}

	check(save(term, 2, 1))
	wantWhole(t, must(OpenModel(term.Dir())), 2)
	check(publish(term, 1))
	wantWhole(t, must(OpenModel(term.Dir())), 1)

	// A checkpoint does not silently stand in for a damaged model.
	check(os.Remove(filepath.Join(term.Dir(), ModelDir, "manifest.json")))
	_, err := OpenModel(term.Dir())
	wantError(t, err, disk.ErrDamaged, "manifest.json")
}

func TestReadersOfALiveRunSeeOneVersion(t *testing.T) {
	for _, noExchange := range []bool{false, true} {
		term := take(t, t.TempDir(), patient(&testDisk{noExchange: noExchange}))
		dir := filepath.Join(term.Dir(), ModelDir)
		var hashes []string
		for step := range int64(2) {
			check(errors.Join(publish(term, step), save(term, step, 1)))
			hashes = append(hashes, must(model.FolderSHA256(dir)))
		}
		done := make(chan error, 1)
		go func() {
			var err error
			for step := int64(2); step < 40 && err == nil; step++ {
				err = errors.Join(publish(term, step%2), save(term, step, 1))
			}
			done <- err
		}()
		for len(done) == 0 {
			wantWhole(t, must(OpenModel(term.Dir())), 0, 1)
			wantWhole(t, must(LatestCheckpoint(term.Dir(), func(note string) { t.Error(note) })).Model)
			if hash := must(model.FolderSHA256(dir)); !slices.Contains(hashes, hash) {
				t.Errorf("%s is the hash of neither version", hash)
			}
		}
		check(<-done)
	}
}

func TestAModelsBytesDependOnNeitherItsTermNorItsRun(t *testing.T) {
	first, other := newRun(t), newRun(t)
	check(errors.Join(publish(first, 1), publish(other, 2), other.Next(), publish(other, 1)))
	if !maps.Equal(saved(first.Dir()), saved(other.Dir())) {
		t.Error("the models differ")
	}
}

func TestRestoreGivesTheGateAndPassesOverADamagedOne(t *testing.T) {
	term := newRun(t)
	for step := range int64(2) {
		d := describe(step)
		d.Gate = gate.New(d.Shape.SourceVocab, d.Components, 1)
		check(term.WriteCheckpoint(d, Progress{Step: step}, testSlots, vectors(step), 2))
	}
	edit(filepath.Join(checkpointDir(term, 1), "gate.mean.safetensors"), flipLast)
	checkpoint := must(term.RestoreCheckpoint(testSlots, nil))
	if wantWhole(t, checkpoint.Model, 0); checkpoint.Progress.Gate == nil {
		t.Error("the gate is lost")
	}
}
