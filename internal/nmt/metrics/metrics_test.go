package metrics

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"strings"
	"testing"
)

var casesPath = flag.String("cases", "testdata/sacrebleu.jsonl", "output of tests/reference/sacrebleu_scores.py")

// sacreBLEUCase is either a line with its tokens, or a corpus with its scores.
type sacreBLEUCase struct {
	Line   string
	Tokens map[Tokenizer]string

	Name      string
	Sentences [][]string // each a hypothesis, then its references
	Scores    map[string]struct {
		Score           float64
		Text, Signature string
		Sentences       []float64 // sentence_bleu of each
	}
}

func readCases(t *testing.T) (lines, corpora []sacreBLEUCase) {
	t.Helper()
	data, err := os.ReadFile(*casesPath)
	if err != nil {
		t.Fatal(err)
	}
	for record := range bytes.Lines(data) {
		var c sacreBLEUCase
		if err := json.Unmarshal(record, &c); err != nil {
			t.Fatal(err)
		}
		if c.Tokens != nil {
			lines = append(lines, c)
		} else {
			corpora = append(corpora, c)
		}
	}
	if len(lines) == 0 || len(corpora) == 0 {
		t.Fatalf("%s has %d lines and %d corpora", *casesPath, len(lines), len(corpora))
	}
	return lines, corpora
}

type metric interface {
	Add(hypothesis string, references ...string)
	Score() float64
	Signature() string
}

func newMetrics() map[string]metric {
	return map[string]metric{"13a": NewBLEU(Tokenizer13a), "zh": NewBLEU(TokenizerZh), "char": NewBLEU(TokenizerChar), "chrf": NewChrF()}
}

func TestTokensEqualSacreBLEU(t *testing.T) {
	lines, _ := readCases(t)
	for _, c := range lines {
		for _, tokenizer := range []Tokenizer{Tokenizer13a, TokenizerZh, TokenizerChar} {
			if got, want := strings.Join(tokenizer.tokenize(c.Line), " "), c.Tokens[tokenizer]; got != want {
				t.Errorf("%s of %q:\n got %q\nwant %q", tokenizer, c.Line, got, want)
			}
		}
	}
	t.Logf("%d lines", len(lines))
}

func TestScoresEqualSacreBLEU(t *testing.T) {
	_, corpora := readCases(t)
	largest := map[string]float64{}
	for _, c := range corpora {
		for name, m := range newMetrics() {
			for _, sentence := range c.Sentences {
				m.Add(sentence[0], sentence[1:]...)
			}
			want := c.Scores[name]
			difference := math.Abs(m.Score() - want.Score)
			largest[name] = max(largest[name], difference)
			if math.IsNaN(difference) || difference > 1e-9 {
				t.Errorf("%s, %s: score %v, want %v", c.Name, name, m.Score(), want.Score)
			}
			if m.Signature() != want.Signature {
				t.Errorf("%s, %s: signature %q, want %q", c.Name, name, m.Signature(), want.Signature)
			}
			if bleu, ok := m.(*BLEU); ok && bleu.Details().String() != want.Text {
				t.Errorf("%s, %s:\n got %s\nwant %s", c.Name, name, bleu.Details(), want.Text)
			}
		}
	}
	t.Logf("%d corpora; largest differences: %v", len(corpora), largest)
}

func TestSentenceScoresEqualSacreBLEU(t *testing.T) {
	_, corpora := readCases(t)
	for _, c := range corpora {
		for _, tokenizer := range []Tokenizer{Tokenizer13a, TokenizerZh, TokenizerChar} {
			for i, sentence := range c.Sentences {
				got, want := BLEUOf(tokenizer, sentence[0], sentence[1:]...).SentenceScore(), c.Scores[string(tokenizer)].Sentences[i]
				if math.IsNaN(got) || math.Abs(got-want) > 1e-9 {
					t.Errorf("%s, %s, %q: score %v, want %v", c.Name, tokenizer, sentence[0], got, want)
				}
			}
		}
	}
}

func TestScoresSpanZeroToHundred(t *testing.T) {
	const line = "bytes that are not UTF-8: \xff\xe4\xb8"
	for name, m := range newMetrics() {
		if m.Score() != 0 {
			t.Errorf("%s of nothing = %v, want 0", name, m.Score())
		}
		if m.Add(line, line); m.Score() != 100 {
			t.Errorf("%s of a perfect translation = %v, want 100", name, m.Score())
		}
	}
}

func TestNoReferenceIsOneEmptyReference(t *testing.T) {
	withEmpty := newMetrics()
	for name, got := range newMetrics() {
		want := withEmpty[name]
		got.Add("it rained")
		want.Add("it rained", "")
		got.Add("we all stayed in", "we all stayed inside")
		want.Add("we all stayed in", "we all stayed inside")
		if got.Score() != want.Score() || got.Signature() != want.Signature() {
			t.Errorf("%s: got %v %s, want %v %s", name, got.Score(), got.Signature(), want.Score(), want.Signature())
		}
	}
}

func TestDetailsAsJSON(t *testing.T) {
	bleu := NewBLEU(Tokenizer13a)
	bleu.Add("", "it rained")
	got, err := json.Marshal(bleu.Details())
	const want = `{"score":0,"precisions":[0,0,0,0],"brevity_penalty":0,"ratio":0,"hypothesis_length":0,"reference_length":2}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestParseTokenizer(t *testing.T) {
	for name, want := range map[string]Tokenizer{"13a": Tokenizer13a, "zh": TokenizerZh, "ZH": TokenizerZh, "char": TokenizerChar, "": "", "intl": ""} {
		if got, err := ParseTokenizer(name); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseTokenizer(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestTokenizerFor(t *testing.T) {
	for want, languages := range map[Tokenizer][]string{
		TokenizerZh:   {"zh", "ZH", "zh_CN", "zh-Hant-TW", "zho_Hans", "cmn", "chi", "yue"},
		TokenizerChar: {"th", "tha_Thai", "ja", "lo", "km", "my", "bo"},
		Tokenizer13a:  {"en", "de-CH", "zha", "ko", ""},
	} {
		for _, language := range languages {
			if got := TokenizerFor(language); got != want {
				t.Errorf("TokenizerFor(%q) = %s, want %s", language, got, want)
			}
		}
	}
}

func TestReferencesTellTheTokenizer(t *testing.T) {
	for reference, want := range map[string]Tokenizer{
		"เรือออกตอนเก้าโมง": TokenizerChar, "船は九時に出発します。": TokenizerChar, "请运行 make test 命令": TokenizerZh, "We flew to 北京 in May.": Tokenizer13a,
	} {
		if got := TokenizerOf("", []string{reference}); got != want {
			t.Errorf("%s gives %s, want %s", reference, got, want)
		}
	}
}
