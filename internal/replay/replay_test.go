package replay

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/corpus/vocab"
	"chorus/internal/model/marian"
	"chorus/tests/fixture"
)

func characters(t *testing.T) vocab.Pair {
	v, err := vocab.Train(t.Context(), vocab.Characters, []string{"aaaaaaaabbbbccd0123456789.."}, 300)
	fixture.Must(t, err)
	return vocab.Pair{From: "zh", To: "en", Source: v, Target: v}
}

func encode(v vocab.Pair, line string) store.Pair {
	source, target, _ := strings.Cut(line, "\t")
	return store.Pair{Source: v.Source.Encode(source), Target: v.Target.Encode(target)}
}

// numbered returns n distinct pairs, whose targets have 5 tokens with EOS.
func numbered(source, target string, n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintf("%s%03d\t%s%03[2]d", source, i, target))
	}
	return lines
}

func open(t *testing.T, dir string) *store.Data {
	data, err := store.Open(dir)
	fixture.Must(t, err)
	t.Cleanup(func() { fixture.Must(t, data.Close()) })
	return data
}

func stored(t *testing.T, v vocab.Pair, train, dev []string) *store.Data {
	dir := t.TempDir()
	w := store.NewWriter(dir, v)
	defer w.Close()
	for list, lines := range map[*store.PairWriter][]string{w.Train: train, w.Dev: dev} {
		for _, line := range lines {
			fixture.Must(t, list.Add(encode(v, line)))
		}
	}
	_, err := w.Finish(nil, nil)
	fixture.Must(t, err)
	return open(t, dir)
}

func counts(t *testing.T, v vocab.Pair, pairs *store.Pairs) map[string]int {
	found := map[string]int{}
	for i := range pairs.Len() {
		pair, err := pairs.At(i)
		fixture.Must(t, err)
		found[v.Source.Decode(pair.Source)+"\t"+v.Target.Decode(pair.Target)]++
	}
	return found
}

func TestASampleLeavesOutWhatTheNewDataHasOrExcludes(t *testing.T) {
	v, dir := characters(t), t.TempDir()
	old := stored(t, v, numbered("a", "b", 100), []string{"c\td", "cc\tdd"})
	plan := Plan{Data: stored(t, v, []string{"a001\td1", "cc\td2"}, []string{"c3\tb002"}), Tokens: 100}
	plan.Excludes = func(pair store.Pair) bool { return v.Source.Decode(pair.Source) == "a003" }
	result, err := plan.Sample(t.Context(), dir, &Old{Data: old, ranges: old.WeightedRanges()})
	fixture.Must(t, err)
	if result != (Result{Pairs: 97, DevPairs: 1, Weight: 0.2}) {
		t.Errorf("got %+v", result)
	}
	made := open(t, dir)
	train := counts(t, v, made.Train)
	if len(train) != 97 || train["a001\tb001"]+train["a002\tb002"]+train["a003\tb003"] > 0 || counts(t, v, made.Dev)["c\td"] != 1 {
		t.Errorf("replays %v", train)
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", info, err)
	}

	plan.Data = old
	if _, err := plan.Sample(t.Context(), t.TempDir(), &Old{Data: old, ranges: old.WeightedRanges()}); !errors.Is(err, ErrNothing) {
		t.Errorf("the same data again gives %v", err)
	}
}

func TestOldPairsWithATermThatTheNewDataReplacesAreLeftOut(t *testing.T) {
	v := characters(t)
	// The old pairs translate a as b, and mostly c as 1, though one in five has its other sense, 2.
	lines := slices.Repeat([]string{"a.\tb.", "c.\t1.", "c..\t1..", "c...\t1...", ".c\t.1", "..c\t..2", "7.\t7."}, 10)
	old := stored(t, v, lines, nil)
	data := stored(t, v, slices.Repeat([]string{"a\td", "c\t2", "7\t7", "8\t8"}, leastUses), nil)
	dir := t.TempDir()
	_, err := Plan{Data: data, Tokens: 1000}.Sample(t.Context(), dir, &Old{Data: old, ranges: old.WeightedRanges()})
	fixture.Must(t, err)
	if got := counts(t, v, open(t, dir).Train); got["a.\tb."] != 0 || len(got) != 6 {
		t.Errorf("got %v", got)
	}
}

func TestASampleKeepsTheOldWeightsAndIsBounded(t *testing.T) {
	v := characters(t)
	old := &Old{
		Data:   stored(t, v, append(numbered("a", "b", 100), numbered("c", "d", 400)...), nil),
		ranges: []store.WeightedRange{{First: 0, Pairs: 100, Weight: 1}, {First: 100, Pairs: 400, Weight: 0.25}},
	}
	sample := func(tokens float64) (Result, map[string]int) {
		dir := t.TempDir()
		result, err := Plan{Data: stored(t, v, []string{"1\t2"}, nil), Tokens: tokens}.Sample(t.Context(), dir, old)
		fixture.Must(t, err)
		return result, counts(t, v, open(t, dir).Train)
	}
	if result, found := sample(1e6); len(found) != 500 || found["a007\tb007"] != 4 || found["c007\td007"] != 1 || result.Weight != mostRepeats {
		t.Errorf("all of it is %+v: %v", result, found)
	}
	if result, _ := sample(10); result.Pairs != 2*sampleEpochs || result.Weight != 1.0/sampleEpochs {
		t.Errorf("two pairs an epoch take %+v", result)
	}
}

func TestAReplayIsStoredTheWayOfTheNewData(t *testing.T) {
	v, dir := characters(t), t.TempDir()
	old, data := stored(t, v.Reversed(), []string{"b\ta", "d\tc"}, nil), stored(t, v, []string{"1\td"}, nil)
	data.Orient(true)
	_, err := Plan{Data: data, Reverse: true, Tokens: 10}.Sample(t.Context(), dir, &Old{Data: old, ranges: old.WeightedRanges()})
	fixture.Must(t, err)
	made := open(t, dir)
	if got := fmt.Sprint(counts(t, v, made.Train)); got != "map[a\tb:1]" || made.From != "zh" {
		t.Errorf("got %s from %s", got, made.From)
	}
}

func TestInventedPairsAreTheModelsAnswersToCommonPieces(t *testing.T) {
	v, dir := characters(t), t.TempDir()
	result, err := Plan{Data: stored(t, v, []string{"1\t2"}, nil), Tokens: 3000}.Invent(t.Context(), dir, "m", func(lines []string) (answers []string, _ error) {
		for _, line := range lines {
			if strings.HasPrefix(line, "b") { // a model may go round in circles
				line = strings.Repeat("d", 500)
			}
			answers = append(answers, "0"+line)
		}
		return answers, nil
	})
	fixture.Must(t, err)
	made := open(t, dir)
	if epoch := result.Weight * float64(made.TargetTokens+made.Pairs); math.Abs(epoch-3000) > 1 || result.Weight > 1.0/inventedEpochs {
		t.Errorf("an epoch reads %g tokens of %+v", epoch, result)
	}
	var all strings.Builder
	for line := range counts(t, v, made.Train) {
		source, target, _ := strings.Cut(line, "\t")
		if all.WriteString(source); target != "0"+source || strings.Index(source, ".") != len(source)-1 {
			t.Fatalf("got %q", line)
		}
	}
	if a, d := strings.Count(all.String(), "a"), strings.Count(all.String(), "d"); d == 0 || a < 5*d {
		t.Errorf("the commonest character comes %d times, and a rare one %d", a, d)
	}
}

func TestInventedSourcesSuitAnImportedVocabulary(t *testing.T) {
	tokenizer, err := marian.ReadTokenizer("../model/marian/testdata/tokenizers/unigram-shared", "", "")
	fixture.Must(t, err)
	sources, again := newInventor(tokenizer.Pair.Source, 1), newInventor(tokenizer.Pair.Source, 1)
	for range 200 {
		line := sources.next()
		ids := tokenizer.Pair.Source.Encode(line)
		if tokenizer.Pair.Source.Tag(line) == "" || strings.Count(line, ">>") != 1 || slices.Contains(ids, vocab.Unknown) || len(ids) < 3 || line != again.next() {
			t.Fatalf("got %q, which is %d", line, ids)
		}
	}
}
