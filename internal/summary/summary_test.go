package summary

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chorus/internal/corpus"
	"chorus/internal/corpus/store"
	"chorus/internal/nmt/gate"
	"chorus/internal/run"
	"chorus/internal/run/settings"
	"chorus/internal/train"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// themes are the words that only one file has.
var themes = [2]Sentence{{"医生", "Doctor"}, {"文件", "File"}}

// planted prepares two files that share all words but their themes.
func planted(t *testing.T, dir string) *store.Data {
	t.Helper()
	random, common := rand.New(rand.NewPCG(1, 2)), strings.Fields("red green blue old new big small hot cold wet dry far")
	var files []string
	for z, theme := range themes {
		var text strings.Builder
		for i := range 300 {
			word := func() string { return common[random.IntN(len(common))] }
			fmt.Fprintf(&text, "%s，我们 %d\t%s \x1b\u202e\u009b %s %s %s\n", theme.Source, i, theme.Target, word(), word(), word())
		}
		files = append(files, filepath.Join(t.TempDir(), fmt.Sprint(z, ".tsv")))
		check(os.WriteFile(files[z], []byte(text.String()), 0o666))
	}
	must(corpus.Prepare(t.Context(), corpus.Options{Files: files}, dir))
	data := must(store.Open(dir))
	t.Cleanup(func() { check(data.Close()) })
	return data
}

func fileOf(data *store.Data, pair int64) int { return int(min(1, pair/data.Files[0].Pairs)) }

// byFile gives a share of each pair to the component with the number of its file, and the rest to the other.
func byFile(data *store.Data, share float32) (sample run.Assignments) {
	for pair := range data.Pairs {
		shares := []float32{1 - share, 1 - share}
		shares[fileOf(data, pair)] = share
		sample = sample.Add(run.Assignments{Pairs: []int64{pair}, Shares: shares}, math.MaxInt)
	}
	return sample
}

func wantThemes(t *testing.T, summaries []Summary, share float64) {
	t.Helper()
	for z, theme := range themes {
		p := summaries[z]
		if !slices.Equal(p.SourceWords, []string{theme.Source}) || !slices.Equal(p.TargetWords, []string{strings.ToLower(theme.Target)}) {
			t.Errorf("component %d has the words %q and %q", z, p.SourceWords, p.TargetWords)
		}
		if p.Files[z].Share != share || p.Files[1-z].Share != 1-share || len(p.Sentences) != typicalSentences {
			t.Errorf("component %d has %v and %q", z, p.Files, p.Sentences)
		}
		for _, s := range p.Sentences {
			if !strings.HasPrefix(s.Target, theme.Target) || strings.ContainsAny(s.Target, "\x1b\u202e\u009b") {
				t.Errorf("component %d has the sentence %q", z, s)
			}
		}
	}
}

func TestPlantedThemesAreFoundByTheNewestAssignments(t *testing.T) {
	data := planted(t, t.TempDir())
	for _, share := range []float32{1, 0.875} {
		wantThemes(t, must(OfSample(data, byFile(data, 0).Add(byFile(data, share), math.MaxInt))), float64(share))
	}
}

func TestNothingStandsOutInAUniformSplit(t *testing.T) {
	data := planted(t, t.TempDir())
	summaries := must(OfSample(data, uniformSample(&train.Plan{Data: data, Settings: settings.Settings{Strategy: settings.Uniform, Batch: 8, Components: 3, SharedSteps: 5}})))
	if len(summaries) != 3 {
		t.Fatalf("got %d summaries", len(summaries))
	}
	for _, p := range summaries {
		if !slices.Contains(p.Lines(), "no word stands out") || p.Sentences != nil ||
			math.Abs(p.Files[0].Share-1.0/3) > 0.1 || int64(p.Files[0].Sampled) != data.Files[0].Pairs {
			t.Errorf("got %+v", p)
		}
	}
}

func TestTopicsHaveTheirPairsAndEpochs(t *testing.T) {
	dir := t.TempDir()
	job, term := &train.Plan{Data: planted(t, t.TempDir())}, must(run.TakeTerm(t.Context(), dir))
	job.Settings.Components, job.Settings.Batch = 2, 10
	defer func() { check(term.Close()) }()
	check(term.WriteTopicLabels(t.Context(), job.Data, 2, func(_ context.Context, pairs *store.Pairs, emit func([]uint8) error) error {
		labels := make([]uint8, pairs.Len())
		for i := range labels {
			labels[i] = uint8(fileOf(job.Data, int64(i)))
		}
		return emit(labels)
	}))
	summaries := must(ofTopics(dir, job, run.Progress{Topics: []run.TopicProgress{{}, {Steps: 60}}}))
	check(job.Topics.Close())
	wantThemes(t, summaries, 1)
	if p, pairs := summaries[1], job.Data.Files[1].Pairs; p.Pairs != pairs || p.Epochs != 600/float64(pairs) {
		t.Errorf("got %d pairs and %g epochs", p.Pairs, p.Epochs)
	}
}

func TestDataIsFoundWhereItWasOrInsideTheRun(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "data")
	fingerprint, term := planted(t, elsewhere).Fingerprint, must(run.TakeTerm(t.Context(), dir))
	check(term.WriteSubmission(run.Submission{Folders: []store.Folder{{Dir: elsewhere, Weight: 1}}}))
	check(term.Close())
	check(must(run.FindData(dir, fingerprint)).Close())
	if _, err := run.FindData(dir, "another"); err == nil || !strings.Contains(err.Error(), "no longer at "+elsewhere) {
		t.Errorf("other data gave %v", err)
	}
	check(os.Rename(elsewhere, filepath.Join(dir, "data")))
	check(must(run.FindData(dir, fingerprint)).Close())
}

func TestAGateNamesThePiecesThatItLearnt(t *testing.T) {
	data := planted(t, t.TempDir())
	source, sample := data.Vocabularies.Source, byFile(data, 1)
	g := gate.New(source.Size(), 2, 1)
	if pieces := FromGate(g, source)[0].GatePieces; len(pieces) > 0 {
		t.Errorf("a new gate points to %q", pieces)
	}
	var examples []gate.Example
	for i, pair := range sample.Pairs {
		examples = append(examples, gate.Example{Source: must(data.Train.At(pair)).Source, Shares: sample.Of(i)})
	}
	for z, p := range FromGate(must(g.Learn(t.Context(), examples, 1)), source) {
		if len(p.GatePieces) == 0 || !strings.Contains(themes[z].Source, p.GatePieces[0]) {
			t.Errorf("component %d has the pieces %q", z, p.GatePieces)
		}
	}
}

func TestWords(t *testing.T) {
	want := []string{"café", "don't", "gtk", "the", "开文", "打开", "文件", "是"}
	if got := words("Don't 'the' THE café 42：打开文件GTK是"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
