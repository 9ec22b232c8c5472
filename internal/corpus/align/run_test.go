package align

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	"chorus/internal/corpus/read"
)

// Model-written.
const (
	chinese = "火车在 1998 年开通。它每天运送 4000 名乘客。\n\n\"票价是多少？\"他问道，\t然后拿出了 20 元。\n"
	english = "The train opened in 1998. It carries 4000 passengers a day.\n\n\"What is the fare?\" he asked,\tand took out 20 yuan.\n"
)

func enter(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func run(t *testing.T, o Options) (out, notices string, summary Summary, err error) {
	var written strings.Builder
	o.From, o.To, o.Notice = "zh", "en", func(text string) { notices += text + "\n" }
	if o.Progress == nil {
		o.Progress = func(int, int) {}
	}
	summary, err = Run(t.Context(), o, &written)
	return written.String(), notices, summary, err
}

func TestPairsAreReadBackExactly(t *testing.T) {
	sources := []string{`"他在 1998 年来到这里。"`, "它每天运送\t4000 名乘客。", `屏幕有 27" 宽，不算小。`}
	targets := []string{`"He came to this place in 1998."`, "It carries\t4000 passengers a day.", `The screen is 27" wide, not small.`}
	enter(t, map[string]string{`a "b".zh`: strings.Join(sources, "\r\n"), "a.en": strings.Join(targets, "\n")})
	out, _, _, err := run(t, Options{Source: `a "b".zh`, Target: "a.en", Sentences: true})
	if err != nil || !strings.HasPrefix(out, "zh\ten\tscore\tdocument\n") {
		t.Fatalf("%q, %v", out, err)
	}
	enter(t, map[string]string{"out.tsv": out})
	pairs, _, err := read.Pairs(t.Context(), read.Input{Files: []string{"out.tsv"}, From: "zh", To: "en", DocumentColumn: "document"})
	if err != nil || len(pairs) != len(sources) {
		t.Fatalf("%v, %v", pairs, err)
	}
	for i, p := range pairs {
		want := read.Pair{Source: strings.ReplaceAll(sources[i], "\t", " "), Target: strings.ReplaceAll(targets[i], "\t", " "), Document: `a "b".zh`, Line: p.Line}
		if p != want {
			t.Errorf("got %v, want %v", p, want)
		}
	}
}

func TestLinksCountLinesInAnyEncoding(t *testing.T) {
	encoded, err := simplifiedchinese.GB18030.NewEncoder().String(chinese)
	if err != nil {
		t.Fatal(err)
	}
	enter(t, map[string]string{"a": encoded, "b": strings.Replace(english, "1998. ", "1998.\n", 1) + "\n"})
	o := Options{Source: "a", Target: "b", Sentences: true, Links: true}
	if _, _, _, err := run(t, o); err == nil || !strings.Contains(err.Error(), "--encoding") {
		t.Errorf("got %v", err)
	}
	o.Encoding = "gb18030"
	if out, _, _, err := run(t, o); err != nil || out != "[0]:[0, 1]\n[1]:[]\n[]:[2]\n[2]:[3]\n[]:[4]\n" {
		t.Errorf("%q, %v", out, err)
	}
}

func TestBadDocumentsAreNamedAndTheRestGoOn(t *testing.T) {
	const command = "\nmake install prefix=/usr/local\n"
	enter(t, map[string]string{
		"good.zh.txt": chinese + command, "good.en.txt": english + command, "alone.en.txt": english,
		"broken.zh.docx": "no archive", "broken.en.txt": english, "copy.zh.txt": english, "copy.en.txt": english,
	})
	out, notices, summary, err := run(t, Options{Source: ".", Target: "."})
	if err != nil || summary.Documents != 1 || summary.Skipped != 3 || summary.Dropped["identical sides"] != 1 || int64(strings.Count(out, "\n")) != summary.Pairs+1 {
		t.Errorf("%v, %v\n%s", summary, err, out)
	}
	for _, want := range []string{"alone.en.txt: it has no counterpart", "broken.zh.docx: ", "copy.zh.txt: it is in the wrong language"} {
		if !strings.Contains(notices, want) {
			t.Errorf("no %q in:\n%s", want, notices)
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	enter(t, map[string]string{"zh/a.txt": chinese, "en/b.txt": english, "empty": "\n"})
	for want, o := range map[string]Options{
		"wrong language":     {Source: "en/b.txt", Target: "en/b.txt"},
		`"low score"`:        {Source: "zh/a.txt", Target: "en/b.txt", MinScore: 1},
		"from 0 to 1":        {Source: "zh/a.txt", Target: "en/b.txt", MinScore: 30},
		"two folders":        {Source: "zh", Target: "en/b.txt"},
		"has a counterpart":  {Source: "zh", Target: "en"},
		"empty: it holds no": {Source: "empty", Target: "en/b.txt", Sentences: true},
		"--encoding":         {Source: "zh/a.txt", Target: "en/b.txt", Encoding: "morse"},
		"--lexicon":          {Source: "zh/a.txt", Target: "en/b.txt", Lexicon: []string{"missing.tsv"}},
	} {
		if out, _, _, err := run(t, o); out != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("wrote %q and got %v, want %q", out, err, want)
		}
	}
}

func TestUnrelatedPassagesGiveNoPairs(t *testing.T) {
	words := newToy(11)
	b := new(book).addRun(words, point{1, 1}, 300).addRun(words, point{1, 0}, 300).addRun(words, point{0, 1}, 300)
	enter(t, map[string]string{"a": strings.Join(b.texts[0].Sentences, "\n"), "b": strings.Join(b.texts[1].Sentences, "\n")})
	_, _, summary, err := run(t, Options{Source: "a", Target: "b", Sentences: true, MinScore: DefaultMinScore})
	if err != nil || summary.Pairs < 285 || summary.Pairs > 315 || summary.Dropped[Unrelated] == 0 {
		t.Errorf("%v, %v", summary, err)
	}
}

func TestPairsWithNoEvidenceAreDroppedWithAdvice(t *testing.T) {
	words := newToy(12)
	b := new(book).addRun(words, point{1, 0}, 150).addRun(words, point{0, 1}, 150)
	enter(t, map[string]string{"a": strings.Join(b.texts[0].Sentences, "\n"), "b": strings.Join(b.texts[1].Sentences, "\n")})
	o := Options{Source: "a", Target: "b", Sentences: true, MinScore: DefaultMinScore}
	if out, notices, _, err := run(t, o); out != "" || err == nil || !strings.Contains(err.Error(), Unrelated) || !strings.Contains(notices, "--lexicon would help") {
		t.Errorf("wrote %q and said %q: %v", out, notices, err)
	}
	o.MinScore = 0
	if out, notices, _, err := run(t, o); err != nil || !IsOutput(strings.NewReader(out)) || !strings.Contains(notices, "no evidence") {
		t.Errorf("wrote %q and said %q: %v", out, notices, err)
	}
}

// progressWriter notes how many documents were done at each write.
type progressWriter struct{ done, writes int }

func (w *progressWriter) Write(p []byte) (int, error) {
	if w.writes++; w.writes > w.done+1 || w.writes < w.done-1 {
		return 0, fmt.Errorf("document %d was written when %d had been read", w.writes, w.done)
	}
	return len(p), nil
}

func TestDocumentsAreWrittenBatchByBatch(t *testing.T) {
	files := map[string]string{}
	for n := range 6 {
		files[fmt.Sprintf("zh/%d.txt", n)], files[fmt.Sprintf("en/%d.txt", n)] = chinese, english
	}
	enter(t, files)
	w := &progressWriter{}
	o := Options{Source: "zh", Target: "en", From: "zh", To: "en", Progress: func(done, _ int) { w.done = done }, batchBytes: 400}
	if summary, err := Run(t.Context(), o, w); err != nil || summary.Documents != 6 || w.writes != 6 {
		t.Errorf("%v in %d writes: %v", summary, w.writes, err)
	}
}

func TestFilesArePairedByName(t *testing.T) {
	for _, c := range []struct{ source, target, from, pairs, skipped, ignored string }{
		{"s", "t", "zh", "s/a.zh-cn.html t/a.en.html s/b.txt t/b.pdf s/sub/C_ZH_Hans.docx t/sub/c(English).docx s/x_CN.pdf t/x_en-US.pdf", "s/only.txt t/old.doc", "s/.hidden.txt s/style.css"},
		{"s", "s", "zh", "s/a.zh.html s/a.en.html s/a.zh.pdf s/a.en.pdf s/b.zh.txt s/b.txt s/train.zh s/train.en s/zh/c.txt s/en/c.txt", "s/d.txt s/e.zh-cn.txt s/e.zh-tw.txt s/e.en.txt", ""},
		{"s", "s", "zh_TW", "s/e.zh-tw.txt s/e.en.txt", "s/e.zh-cn.txt", ""},
	} {
		files := map[string]string{}
		want := strings.Fields(c.pairs)
		for _, name := range slices.Concat(want, strings.Fields(c.skipped+" "+c.ignored)) {
			files[name] = ""
		}
		enter(t, files)
		var got, skipped []string
		pairs, _, err := pairFiles(Options{Source: c.source, Target: c.target, From: c.from, To: "en"}, func(problem string) {
			skipped = append(skipped, problem[:strings.Index(problem, ":")])
		})
		for _, p := range pairs {
			got = append(got, p.paths[:]...)
		}
		if slices.Sort(skipped); err != nil || !slices.Equal(got, want) || !slices.Equal(skipped, slices.Sorted(strings.FieldsSeq(c.skipped))) {
			t.Errorf("paired %q and skipped %q: %v", got, skipped, err)
		}
	}
}

func TestPagesThatMayBeScansAreNamed(t *testing.T) {
	var notices []string
	d := loaded{filePair: filePair{paths: [2]string{"a.pdf", "b.pdf"}}, picturePages: [2][]int{nil, {1, 4, 5, 6, 9}}}
	d.nameUnread(func(text string) { notices = append(notices, text) })
	if len(notices) != 1 || !strings.HasPrefix(notices[0], "b.pdf has pages with a picture and no text (1, 4-6, 9)") {
		t.Errorf("got %q", notices)
	}
}
