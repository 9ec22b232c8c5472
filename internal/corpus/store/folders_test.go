package store_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"chorus/internal/corpus"
	"chorus/internal/corpus/store"
	"chorus/tests/fixture"
)

func TestFoldersOpenAsOneCorpus(t *testing.T) {
	first, firstDir := fixture.Prepare(t, 50)
	file, secondDir := filepath.Join(t.TempDir(), "more.tsv"), filepath.Join(t.TempDir(), "a:b")
	fixture.Must(t, os.WriteFile(file, []byte(fixture.Pairs(30, 9)), 0o600))
	_, err := corpus.Prepare(t.Context(), corpus.Options{Files: []string{file}, DevPairs: 2, Vocabularies: &first.Vocabularies}, secondDir)
	fixture.Must(t, err)
	second, err := store.Open(secondDir)
	fixture.Must(t, err)
	defer func() { fixture.Must(t, second.Close()) }()

	weighted, isData, err := store.ParseFolder(secondDir + ":2.5")
	if fixture.Must(t, err); !isData || weighted != (store.Folder{Dir: secondDir, Weight: 2.5}) {
		t.Fatalf("got %+v", weighted)
	}
	all, err := store.OpenAll([]store.Folder{{Dir: firstDir, Weight: 1}, weighted})
	fixture.Must(t, err)
	defer func() { fixture.Must(t, all.Close()) }()
	if all.Pairs != first.Pairs+second.Pairs || all.Dev.Len() != 6 || all.WeightedRanges()[1] != (store.WeightedRange{First: first.Pairs, Pairs: second.Pairs, Weight: 2.5}) {
		t.Errorf("got %+v and %+v", all.Manifest, all.WeightedRanges())
	}
	for i := range all.Pairs {
		got, err := all.Train.At(i)
		fixture.Must(t, err)
		want, err := first.Train.At(i)
		if err != nil {
			want, _ = second.Train.At(i - first.Pairs)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("pair %d is %v, want %v", i, got, want)
		}
	}

	_, otherDir := fixture.Prepare(t, 8)
	for dir, want := range map[string]string{firstDir: "the same data", otherDir: "--vocab-from"} {
		if _, err := store.OpenAll([]store.Folder{{Dir: firstDir, Weight: 1}, {Dir: dir, Weight: 1}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, weight := range []string{"0", "-1", "NaN", "0,5", "1e9", ""} {
		if _, isData, err := store.ParseFolder(firstDir + ":" + weight); !isData || err == nil {
			t.Errorf("the weight %q was taken", weight)
		}
	}
}

func TestFoldersMayNotTrainOnEachOthersDevelopmentSets(t *testing.T) {
	t.Chdir(t.TempDir())
	var options corpus.Options
	prepare := func(dir, text, dev string) store.Folder {
		fixture.Must(t, os.WriteFile("train.tsv", []byte(text), 0o600))
		fixture.Must(t, os.WriteFile("dev.tsv", []byte(dev), 0o600))
		options.Files, options.Dev = []string{"train.tsv"}, []string{"dev.tsv"}
		_, err := corpus.Prepare(t.Context(), options, dir)
		fixture.Must(t, err)
		data, err := store.Open(dir)
		fixture.Must(t, err)
		options.Vocabularies = &data.Vocabularies
		fixture.Must(t, data.Close())
		return store.Folder{Dir: dir, Weight: 1}
	}
	check := func(folders ...store.Folder) error {
		all, err := store.OpenAll(folders)
		fixture.Must(t, err)
		defer func() { fixture.Must(t, all.Close()) }()
		return all.CheckDev(t.Context())
	}
	dev, otherDev := fixture.Pairs(40, 2), fixture.Pairs(5, 3)
	first := prepare("first", fixture.Pairs(50, 1), dev)
	leaking := prepare("leaking", dev, otherDev)
	sameDev := prepare("same", dev+fixture.Pairs(20, 4), dev)
	sharingFew := prepare("few", fixture.Pairs(3, 2)+fixture.Pairs(20, 5), otherDev)
	fixture.Must(t, check(first, sameDev, sharingFew))
	for _, err := range []error{check(first, leaking), check(leaking, first, sameDev)} {
		if err == nil || !strings.Contains(err.Error(), "development pairs of first are training pairs of other folders, such as leaking") {
			t.Errorf("got %v", err)
		}
	}
}
