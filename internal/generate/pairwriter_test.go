package generate

import (
	"errors"
	"path/filepath"
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/disk"
	"chorus/internal/run"
	"chorus/tests/fixture"
)

func TestAWriterThatHasLostItsTermNeitherSavesNorPublishes(t *testing.T) {
	data, dataDir := fixture.Prepare(t, 20)
	dir, folders := TeacherDir(t.TempDir()), []store.Folder{{Dir: dataDir, Weight: 1}}
	term, err := run.TakeTerm(t.Context(), dir)
	fixture.Must(t, err)
	plan := Distillation{Inputs: []Input{{data.Fingerprint, 1}}}
	w, err := openPairWriter(term, plan, folders, func(source []int32) []int32 { return source })
	fixture.Must(t, err)
	defer func() { fixture.Must(t, w.Close()) }()
	for w.left() > 1 {
		fixture.Must(t, w.add([]int32{5}))
	}

	fixture.Must(t, term.Close()) // which fences it as a successor does
	if err := w.save(); !errors.Is(err, run.ErrDeposed) || disk.Exists(filepath.Join(dir, "partial-1.json")) {
		t.Errorf("saving gave %v", err)
	}
	if err := w.add([]int32{5}); !errors.Is(err, run.ErrDeposed) || plan.Finished(dir) {
		t.Errorf("the last pair gave %v", err)
	}
}
