package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chorus/bench/must"
	"chorus/tests/fixture"
)

func newStudy(t *testing.T, dir string) *study {
	s := &study{chorus: "sh", dir: dir, domain: "toy", workers: 3}
	s.ctx, s.fail = context.WithCancelCause(t.Context())
	fixture.Must(t, os.MkdirAll(s.path(stepsDir), 0o750))
	return s
}

func TestAStepIsDoneOnceAndAFailedOneAgain(t *testing.T) {
	dir := t.TempDir()
	fixture.Must(t, os.WriteFile(filepath.Join(dir, "script"), []byte("echo ran >> runs; echo $1; test -e ready"), 0o600))
	for _, try := range []struct {
		command, failure string
		runs             int
	}{{"script a", "exit status 1", 1}, {"script a", "", 2}, {"script a", "", 2}, {"script b", "another command", 2}} {
		s := newStudy(t, dir)
		s.share(slices.Repeat([]func(){func() { s.step("only", "", try.command) }}, 5))
		err := context.Cause(s.ctx)
		if (err == nil) != (try.failure == "") || (err != nil && !strings.Contains(err.Error(), try.failure)) || len(s.lines("runs")) != try.runs {
			t.Errorf("%+v gave %v after %d runs", try, err, len(s.lines("runs")))
		}
		if err == nil && string(s.read(s.step("only", "", try.command))) != "a\n" {
			t.Errorf("%+v lost its output", try)
		}
		fixture.Must(t, os.WriteFile(s.path("ready"), nil, 0o600))
	}
}

func TestTheMonolingualTextIsInNoPair(t *testing.T) {
	s := newStudy(t, t.TempDir())
	s.data = t.TempDir()
	write := func(folder string, seed uint64) {
		fixture.Must(t, os.MkdirAll(filepath.Join(s.data, folder), 0o750))
		fixture.Must(t, os.WriteFile(filepath.Join(s.data, folder, "toy.tsv"), []byte(fixture.Pairs(200, seed)), 0o600))
	}
	for i, folder := range []string{"train", "dev", "test"} {
		write(folder, uint64(i))
	}
	fixture.Must(t, must.Catch(s.writeSample))
	pairs, text := s.lines(filepath.Join(pretrainingFiles, "toy.tsv")), s.lines(monolingualFile)
	if len(pairs)+len(text) != 200 || len(text) < 20 || len(text) > 60 {
		t.Errorf("there are %d pairs and %d sentences", len(pairs), len(text))
	}
	for _, pair := range pairs {
		if _, english, _ := strings.Cut(pair, "\t"); slices.Contains(text, english) {
			t.Errorf("%q is in both", english)
		}
	}
	fixture.Must(t, must.Catch(s.writeSample))
	if write("train", 9); must.Catch(s.writeSample) == nil {
		t.Error("the sample of other data was taken")
	}
}
