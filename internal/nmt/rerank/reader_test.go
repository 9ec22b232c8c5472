package rerank

import (
	"context"
	"slices"
	"strings"
	"testing"

	"chorus/internal/nmt/mixture"
	"chorus/internal/nmt/transformer"
	"chorus/internal/nmt/translator"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(sources, nBest string) (r *Reader, all []List, err error) {
	for r, err = NewReader("source.zh", strings.NewReader(sources), strings.NewReader(nBest)); err == nil; {
		var lists []List
		if lists, err = r.Batch(); len(lists) == 0 {
			break
		}
		all = append(all, lists...)
	}
	return r, all, err
}

func TestFormats(t *testing.T) {
	for _, c := range []struct {
		name, line, text, names string
		values                  []float64
	}{
		{"explained", "0 ||| a b ||| F0= -1.5 Gate= 0.75 0.25 ||| -0.5", "a b", "F0 Gate Gate_2", []float64{-1.5, 0.75, 0.25, -0.5, 2}},
		{"ensemble", "0 ||| a ||| F0= -1 F1= -2e-05 ||| -3", "a", "F0 F1", []float64{-1, -2e-5, -3, 1}},
		{"no space", "0 ||| a ||| F0=-1.25 ||| -3", "a", "F0", []float64{-1.25, -3, 1}},
		{"hard alignment", "0 ||| a b ||| 0-0 1-1 ||| F0= -1 ||| -3", "a b", "F0", []float64{-1, -3, 2}},
		{"soft alignment", "0 ||| a ||| 0.9,1e-05 0.25,0.75 ||| WordScores= -0.5 -0.5 ||| F0= -1 ||| -3", "a", "F0", []float64{-1, -3, 1}},
		{"empty", "0 |||  |||  ||| WordScores= -1 ||| F0= -1 ||| -3", "", "F0", []float64{-1, -3, 0}},
		{"number", "0 ||| 12 ||| 1 ||| F0= -1 ||| -3", "12", "F0", []float64{-1, -3, 1}},
		{"Moses", "0 ||| a | b  ||| LM0= -9 TM0= -1 -2 ||| -3 ||| 0=0 1-2=1 ||| 0-0 1-1", "a | b", "LM0 TM0 TM0_2", []float64{-9, -1, -2, -3, 3}},
		{"older Moses", "0 ||| a ||| d: 0 -5 w: -1 ||| -3", "a", "d d_2 w", []float64{0, -5, -1, -3, 1}},
		{"no features", "0 ||| 用 make 吧。 ||| ||| -3", "用 make 吧。", "", []float64{-3, 4}},
		{"Windows", "\ufeff0 ||| a ||| F0= -1 ||| -3\r\n\r\n", "a", "F0", []float64{-1, -3, 1}},
	} {
		r, lists, err := readAll("\ufeffsource\r\n", c.line)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		entry, names := lists[0].Entries[0], r.Names(nil)
		if lists[0].Source != "source" || entry.Text != c.text || !slices.Equal(entry.Features, c.values) || !slices.Equal(names, strings.Fields(c.names+" Score Length")) {
			t.Errorf("%s: got %q with %v = %v", c.name, entry.Text, names, entry.Features)
		}
	}
}

func TestBadInput(t *testing.T) {
	const rest = " ||| a ||| F0= -1 ||| -1\n"
	for _, c := range []struct{ sources, nBest, want string }{
		{"s\n", "just a translation\n", "line 1: it is not index ||| translation"},
		{"s\n", "-1" + rest, `its index is "-1"`},
		{"s\n", rest, `its index is ""`},
		{"s\ns\n", "1" + rest + "2" + rest, "line 1: index 1 comes before any entry for index 0"},
		{"s\ns\ns\n", "0" + rest + "2" + rest, "line 2: index 2 comes before any entry for index 1, which is line 2 of source.zh"},
		{"s\ns\n", "0" + rest + "1" + rest + "0" + rest, "line 3: index 0 comes after 1"},
		{"s\ns\n", "0" + rest, "ends before index 1"},
		{"s\n", "", "ends before index 0"},
		{"s\n", "0" + rest + "1" + rest, "source.zh has no line 2"},
		{"s\n", "0 ||| a ||| F0= -nan ||| -1", `F0 is "-nan"`},
		{"s\n", "0 ||| a ||| F0= NaN ||| -1", `F0 is "NaN"`},
		{"s\n", "0 ||| a ||| F0= -1 ||| -inf", `its score is "-inf"`},
		{"s\n", "0 ||| a ||| F0= -1,5 ||| -1", `F0 is "-1,5"`},
		{"s\n", "0 ||| a ||| F0= F1= -1 ||| -1", "F0 has no value"},
		{"s\n", "0 ||| a ||| -1 -2 ||| -1", "name each feature"},
		{"s\n", "0 ||| a ||| b ||| F0= -1 ||| -1", "keep ||| out"},
		{"s\n", "0" + rest + "0 ||| a ||| 1 ||| F0= -1 ||| -1", "line 2: it has 5 fields"},
		{"s\n", "0" + rest + "0 ||| a ||| F0= -1 -2 ||| -1", "line 2: its features are [F0 F0]"},
		{"s\n", "0 ||| a ||| F0=" + strings.Repeat(" 1", maxFeatures+1) + " ||| -1", "limit of 256 features"},
		{"s\n", strings.Repeat("0"+rest, maxEntries+1), "limit of 100000 entries"},
		{"s\n", "0 ||| caf\xe9 ||| F0= -1 ||| -1", "line 1: it is not UTF-8"},
		{"caf\xe9\n", "0" + rest, "source.zh, line 1: it is not UTF-8"},
	} {
		if _, _, err := readAll(c.sources, c.nBest); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %q", c.nBest, err, c.want)
		}
	}
}

func TestBatchesAreBounded(t *testing.T) {
	r, err := NewReader("source.zh", strings.NewReader(strings.Repeat("\n", 2*batchEntries)), strings.NewReader(""))
	must(t, err)
	if lists, err := r.Batch(); err != nil || len(lists) != batchEntries {
		t.Errorf("got %d lists, %v", len(lists), err)
	}
}

// lengthScorer gives a pair 10 for each byte of its source and 1 for each of its target.
type lengthScorer struct{}

func (lengthScorer) Encode(source, target string) (transformer.Example, error) {
	if len(target) > 4 {
		return transformer.Example{}, translator.ErrTooLong
	}
	return transformer.Example{Source: make([]int32, len(source)), Target: make([]int32, len(target))}, nil
}

func (lengthScorer) LogProbs(_ context.Context, pairs []transformer.Example, _ mixture.Mix) (scores []float64, _ error) {
	for _, pair := range pairs {
		scores = append(scores, float64(10*len(pair.Source)+len(pair.Target)))
	}
	return scores, nil
}

func TestScoreAndWrite(t *testing.T) {
	const sources = "\nlong one\n \nsss\n\n"
	r, lists, err := readAll(sources, `
1 ||| a ||| 0-0 ||| F0= -1 ||| -1 ||| x
1 ||| bb ||| 0-0 ||| F0= -2 ||| -2 ||| x
2 |||  |||  ||| F0= -9 ||| -9 ||| x
2 ||| bb ||| 0-0 ||| F0= -1 ||| -1 ||| x
3 ||| a ||| 0-0 ||| F0= -1 ||| -1 ||| x
3 ||| b b ||| 0-1 ||| F0= -2 ||| -2 ||| y
3 ||| c c ||| 0-2 ||| F0= -3 ||| -3 ||| z
`)
	must(t, err)
	models := []Model{{Scorer: lengthScorer{}, RightToLeft: true}, {Scorer: lengthScorer{}, Reverse: true}}
	for _, model := range models {
		must(t, model.Score(t.Context(), lists))
	}
	weights := []float64{0, 0, 0, 1, 2}
	var written strings.Builder
	var best []string
	for _, list := range lists {
		must(t, list.Write(&written, r.Names(models), weights))
		best = append(best, list.Best(weights))
	}
	// Source 1 is too long for the reverse model, and source 2 is blank.
	const want = `1 ||| a ||| 0-0 ||| F0= -1 Score= -1 Length= 1 S2T-R2L= 81 T2S-L2R= 0 ||| 0 ||| x
1 ||| bb ||| 0-0 ||| F0= -2 Score= -2 Length= 1 S2T-R2L= 82 T2S-L2R= 0 ||| 0 ||| x
2 |||  |||  ||| F0= -9 Score= -9 Length= 0 S2T-R2L= 0 T2S-L2R= 0 ||| 0 ||| x
2 ||| bb ||| 0-0 ||| F0= -1 Score= -1 Length= 1 S2T-R2L= 0 T2S-L2R= 0 ||| 0 ||| x
3 ||| b b ||| 0-1 ||| F0= -2 Score= -2 Length= 2 S2T-R2L= 33 T2S-L2R= 33 ||| 99 ||| y
3 ||| c c ||| 0-2 ||| F0= -3 Score= -3 Length= 2 S2T-R2L= 33 T2S-L2R= 33 ||| 99 ||| z
3 ||| a ||| 0-0 ||| F0= -1 Score= -1 Length= 1 S2T-R2L= 31 T2S-L2R= 13 ||| 57 ||| x
`
	if written.String() != want || !slices.Equal(best, []string{"", "a", "", "b b", ""}) {
		t.Errorf("the best are %q, of\n%s", best, &written)
	}

	r, _, err = readAll(sources, want)
	must(t, err)
	if got := strings.Join(r.Names(models[:1]), " "); got != "F0 Score Length S2T-R2L T2S-L2R Score_2 Length_2 S2T-R2L_2" {
		t.Errorf("reranked again, the features are %s", got)
	}
}
