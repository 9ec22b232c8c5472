package store

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"chorus/internal/corpus/vocab"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(a, b Pair) bool {
	return slices.Equal(a.Source, b.Source) && slices.Equal(a.Target, b.Target)
}

func randomPairs(seed uint64, n int) []Pair {
	random := rand.New(rand.NewPCG(seed, 0))
	side := func() []int32 {
		ids := make([]int32, random.IntN(6))
		for i := range ids {
			ids[i] = 1 + random.Int32N(vocab.MinSize-1)
		}
		return ids
	}
	pairs := make([]Pair, n)
	for i := range pairs {
		pairs[i] = Pair{side(), side()}
	}
	return pairs
}

func newWriter(t *testing.T, perShard int64) *Writer {
	t.Helper()
	v, err := vocab.Train(t.Context(), vocab.Characters, nil, vocab.MinSize)
	must(t, err)
	w := NewWriter(t.TempDir(), vocab.Pair{From: "zh", To: "en", Source: v, Target: v})
	w.Train.shardPairs, w.Dev.shardPairs = perShard, perShard
	t.Cleanup(w.Close)
	return w
}

func write(t *testing.T, train, dev []Pair, perShard int64) (string, Manifest) {
	t.Helper()
	w := newWriter(t, perShard)
	for _, pair := range train {
		must(t, w.Train.Add(pair))
	}
	for _, pair := range dev {
		must(t, w.Dev.Add(pair))
	}
	manifest, err := w.Finish([]File{{Name: "a.tsv", Pairs: int64(len(train))}}, nil)
	must(t, err)
	return w.dir, manifest
}

func open(t *testing.T, dir string) *Data {
	t.Helper()
	data, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, data.Close()) })
	return data
}

func TestPairsComeBackAcrossShards(t *testing.T) {
	for _, n := range []int{0, 1, 7, 8, 21} {
		train, dev := randomPairs(1, n), randomPairs(2, 9)
		dir, _ := write(t, train, dev, 7)
		data := open(t, dir)
		var group sync.WaitGroup
		for list, want := range map[*Pairs][]Pair{data.Train: train, data.Dev: dev} {
			for i, pair := range want {
				group.Go(func() {
					if got, err := list.At(int64(i)); err != nil || !equal(got, pair) {
						t.Errorf("pair %d of %d is %v, %v, want %v", i, n, got, err, pair)
					}
				})
			}
		}
		group.Wait()
		var tokens int64
		for _, pair := range train {
			tokens += int64(len(pair.Target))
		}
		if !IsData(dir) || data.Train.Len() != int64(n) || data.DevPairs != 9 || data.TargetTokens != tokens || data.LongestSource != 5 {
			t.Errorf("%d pairs have the manifest %+v", n, data.Manifest)
		}
		for _, i := range []int64{-1, int64(n)} {
			if _, err := data.Train.At(i); err == nil {
				t.Errorf("no error for pair %d of %d", i, n)
			}
		}
		must(t, data.Close())
		if _, err := data.Dev.At(0); err == nil {
			t.Error("no error after Close")
		}
	}
}

func TestPairNumbersHave64Bits(t *testing.T) {
	const first = 41_000_000_000 / shardPairs * shardPairs
	w, want := newWriter(t, shardPairs), randomPairs(3, 4)
	w.Train.at.Count = first
	for _, pair := range want {
		must(t, w.Train.Add(pair))
	}
	must(t, w.Train.endShard())
	last, err := openShard(shardPath(w.dir, trainName, 0), w.Train.at.Shards[0], first, 4)
	must(t, err)
	defer func() { must(t, last.bytes.Unmap()) }()
	list := Pairs{count: first + 4, shards: []shard{*last}, vocabularies: w.vocabularies}
	if got, err := list.At(first + 3); err != nil || !equal(got, want[3]) {
		t.Errorf("got %v, %v, want %v", got, err, want[3])
	}
}

func TestFingerprintIsOfThePairsAlone(t *testing.T) {
	pairs := randomPairs(4, 10)
	fingerprint := func(train, dev []Pair, perShard int64) string {
		_, manifest := write(t, train, dev, perShard)
		return manifest.Fingerprint
	}
	base := fingerprint(pairs[:8], pairs[8:], 3)
	if base != fingerprint(pairs[:8], pairs[8:], 100) {
		t.Error("the fingerprint depends on the sharding")
	}
	if base == fingerprint(pairs[:7], pairs[7:], 3) || base == fingerprint(pairs[:8], pairs[9:], 3) || base == fingerprint(pairs[1:8], pairs[8:], 3) {
		t.Error("other pairs have the same fingerprint")
	}
}

func firstDamage(t *testing.T, dir string) error {
	data, err := Open(dir)
	if err != nil {
		return err
	}
	defer func() { must(t, data.Close()) }()
	return data.Verify(t.Context())
}

func TestDamageNamesTheFile(t *testing.T) {
	dir, _ := write(t, randomPairs(5, 8), randomPairs(6, 1), 4)
	for name, step := range map[string]int{"train-00001.pairs": 1, "dev-00000.pairs": 9, ManifestFile: 23, vocab.TargetFile: 499} {
		path := filepath.Join(dir, name)
		sound, err := os.ReadFile(path)
		must(t, err)
		for i := 0; i < len(sound)-1; i += step {
			flipped := bytes.Clone(sound)
			flipped[i] ^= 1 << (i % 5)
			for _, content := range [][]byte{flipped, sound[:i]} {
				must(t, os.WriteFile(path, content, 0o666))
				if err := firstDamage(t, dir); err == nil || !strings.Contains(err.Error(), name) {
					t.Fatalf("%s damaged at byte %d: got %v", name, i, err)
				}
			}
		}
		must(t, os.WriteFile(path, sound, 0o666))
	}
	must(t, firstDamage(t, dir))
}

func TestTruncationAfterOpenIsAnError(t *testing.T) {
	dir, _ := write(t, randomPairs(7, 3000), nil, shardPairs)
	data := open(t, dir)
	must(t, os.Truncate(shardPath(dir, trainName, 0), 0))
	if _, err := data.Train.At(2999); err == nil || !strings.Contains(err.Error(), "train-00000.pairs") {
		t.Errorf("got %v", err)
	}
}

func TestNewerVersionsAndOtherFoldersAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"format": "chorus-data", "version": 2, "pairs": {}}`: "use a newer Chorus",
		`{"version": 1, "from": "zh"}`:                         "holds no prepared data",
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, ManifestFile), []byte(content), 0o666))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWriterRefusesIDsOutsideTheVocabulary(t *testing.T) {
	for _, id := range []int32{-1, vocab.EOS, vocab.MinSize} {
		if newWriter(t, 4).Train.Add(Pair{Target: []int32{id}}) == nil {
			t.Errorf("no error for id %d", id)
		}
	}
}

func TestDocumentsCrossShards(t *testing.T) {
	w, pairs := newWriter(t, 4), append(randomPairs(3, 40), Pair{}, Pair{}, Pair{})
	for i, pair := range pairs {
		must(t, w.Train.AddToDocument(pair, i%7 != 0))
	}
	_, err := w.Finish(nil, nil)
	must(t, err)
	data := open(t, w.dir)
	for i, want := range pairs {
		if got, err := data.Train.At(int64(i)); err != nil || !equal(got, want) || data.Train.DocumentStarts(int64(i)) != (i%7 == 0) {
			t.Errorf("pair %d is %v, %v, and starts a document: %t", i, got, err, data.Train.DocumentStarts(int64(i)))
		}
	}
	if data.Documents != 7 {
		t.Errorf("got %d documents", data.Documents)
	}
}
