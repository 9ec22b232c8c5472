package marian

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"chorus/internal/corpus/vocab"
)

const tokenizerFixtures = "testdata/tokenizers"

var (
	tokenizerCases = flag.String("tokenizers", tokenizerFixtures, "folder of the cases of tests/reference/marian_tokenizers.py")
	writeExports   = flag.Bool("write-exports", false, "only export each case's tokeniser, for that script to record")
)

func loadTokenizer(t *testing.T, dir string) Tokenizer {
	t.Helper()
	tokenizer, err := ReadTokenizer(dir, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func exportTokenizer(t *testing.T, dir string, pair vocab.Pair) Tokenizer {
	t.Helper()
	if err := os.MkdirAll(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	tokenizer, err := WriteTokenizer(dir, pair)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

// idsOfRows gives Unknown for </s> and for a row that the side lacks: <pad>, or a piece of the other side alone.
func idsOfRows(rows []int32) func([]int32) []int32 {
	idOf := map[int32]int32{}
	for id, row := range rows {
		idOf[row] = int32(id)
	}
	return func(recorded []int32) (ids []int32) {
		for _, row := range recorded {
			ids = append(ids, max(idOf[row], vocab.Unknown))
		}
		return ids
	}
}

func compareWithRecord(t *testing.T, tokenizer Tokenizer, path string) {
	t.Helper()
	var lines []struct {
		Text, Decoded  string
		Source, Target []int32
	}
	if err := readJSON(path, &lines); err != nil || len(lines) == 0 {
		t.Fatalf("%s: %d lines, error %v", path, len(lines), err)
	}
	sourceIDs, targetIDs := idsOfRows(tokenizer.SourceRows), idsOfRows(tokenizer.TargetRows)
	foreignRows := 0
	for _, line := range lines {
		if got, want := tokenizer.Pair.Source.Encode(line.Text), sourceIDs(line.Source); !slices.Equal(got, want) {
			t.Errorf("%s: the source ids of %q are %v, want %v", path, line.Text, got, want)
		}
		ids := tokenizer.Pair.Target.Encode(line.Text)
		if want := targetIDs(line.Target); !slices.Equal(ids, want) {
			t.Errorf("%s: the target ids of %q are %v, want %v", path, line.Text, ids, want)
		}
		// In the union of separate vocabularies, transformers spells what the target alone would have as <unk>.
		if !slices.EqualFunc(ids, line.Target, func(id, row int32) bool {
			return tokenizer.TargetRows[id] == row || row == tokenizer.TargetRows[vocab.EOS] || row == tokenizer.TargetPad
		}) {
			if foreignRows++; tokenizer.Pair.Shared() || tokenizer.Separate || tokenizer.Pair.Target.Lossless() {
				t.Errorf("%s: the target rows of %q differ", path, line.Text)
			}
			continue
		}
		got := tokenizer.Pair.Target.Decode(ids)
		if tokenizer.Pair.Target.Lossless() {
			got = strings.TrimSpace(got)
		}
		if got != line.Decoded {
			t.Errorf("%s: %q decodes to %q, want %q", path, line.Text, got, line.Decoded)
		}
	}
	t.Logf("%s: %d lines, %d with a source piece in place of the target's <unk>", path, len(lines), foreignRows)
}

func TestTokenizerEqualsTransformers(t *testing.T) {
	cases, _ := filepath.Glob(filepath.Join(*tokenizerCases, "*"))
	if len(cases) == 0 {
		t.Fatalf("no cases in %s", *tokenizerCases)
	}
	for _, dir := range cases {
		pair, err := vocab.ReadPair(dir, "zh", "en")
		if err != nil {
			imported := loadTokenizer(t, dir)
			if pair = imported.Pair; pair.Shared() == imported.Separate {
				t.Errorf("%s: Shared and Separate are both %t", dir, imported.Separate)
			}
			if !*writeExports {
				compareWithRecord(t, imported, filepath.Join(dir, "imported.json"))
			}
		}
		if *writeExports {
			exportTokenizer(t, filepath.Join(dir, "exported"), pair)
			continue
		}
		out := t.TempDir()
		exported := exportTokenizer(t, out, pair)
		if exported.SourceRows[vocab.EOS] != 0 || int(exported.TargetPad) != exported.TargetSize-1 {
			t.Errorf("%s: the export has </s> at %d and <pad> at %d", dir, exported.SourceRows[vocab.EOS], exported.TargetPad)
		}
		compareWithRecord(t, exported, filepath.Join(dir, "exported.json"))
		compareWithRecord(t, loadTokenizer(t, out), filepath.Join(dir, "exported.json"))
	}
}

func TestImportedTokenizerIsStoredWholeAndExportedAsItCame(t *testing.T) {
	dir, out := filepath.Join(tokenizerFixtures, "unigram-shared"), t.TempDir()
	imported := loadTokenizer(t, dir)
	for name, v := range map[string]*vocab.Vocabulary{vocab.SourceFile: imported.Pair.Source, vocab.TargetFile: imported.Pair.Target} {
		if err := os.WriteFile(filepath.Join(out, name), v.Bytes(), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := vocab.ReadPair(out, "zho", "eng")
	if err != nil {
		t.Fatal(err)
	}
	compareWithRecord(t, exportTokenizer(t, out, stored), filepath.Join(dir, "imported.json"))
	if !bytes.Equal(loadTokenizer(t, out).Pair.Source.Bytes(), imported.Pair.Source.Bytes()) {
		t.Error("a second import gives another vocabulary")
	}
	for text, want := range map[string]string{">>fra<< a": ">>fra<<", ">>xyz<< a": "", "a >>fra<<": "", ">>": ""} {
		if got := stored.Source.Tag(text); got != want {
			t.Errorf("Tag(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestReadTokenizerNamesWhatIsWrong(t *testing.T) {
	const languages = `{"source_lang": "zh", "target_lang": "en", `
	for _, c := range []struct{ file, content, want string }{
		{tokenizerConfigFile, `{"target_lang": "en"}`, "--from"},
		{tokenizerConfigFile, `{"source_lang": "en", "target_lang": "fr+it"}`, "--to"},
		{tokenizerConfigFile, `{"source_lang": ["zh", "yue"], "target_lang": "en"}`, "does not name the source language"},
		{tokenizerConfigFile, `{"source_lang"`, "tokenizer_config.json is damaged"},
		{tokenizerConfigFile, languages + `"separate_vocabs": true}`, targetTokenIDsFile},
		{tokenizerConfigFile, languages + `"eos_token": {"content": "<end>"}}`, "<end>"},
		{tokenizerConfigFile, languages + `"added_tokens_decoder": {"0": {"content": "</s>"}, "999": {"content": "<new>"}}}`, "<new>"},
		{addedTokensFile, `{"<new>": 999}`, "<new>"},
		{tokenIDsFile, `{"</s>": 0, "<unk>": 1}`, "no <pad>"},
		{tokenIDsFile, `{"</s>": 0, "<unk>": 1, "<pad>": 1}`, "each once"},
		{tokenIDsFile, `{"</s>": 0, "<unk>": 1, "<pad>": 2000000000}`, "each once"},
		{tokenIDsFile, `[]`, "vocab.json is damaged"},
		{vocab.SourceFile, "", "incomplete"},
		{vocab.TargetFile, "version https://git-lfs.github.com/spec/v1\n", "target.spm is not a SentencePiece model"},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(tokenizerFixtures, "bpe-shared"))); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadTokenizer(dir, "", ""); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %v, want an error with %q", c.content, c.file, err, c.want)
		}
	}
}

func TestTokenIDsAreWrittenAsASCII(t *testing.T) {
	names := []string{`"\`, "𠮷\n", "\u2581é"}
	var ids map[string]int
	data := marshalTokenIDs(names)
	if err := json.Unmarshal(data, &ids); err != nil || utf8.RuneCount(data) != len(data) || ids[names[1]] != 1 || ids[names[2]] != 2 {
		t.Errorf("got %s, error %v", data, err)
	}
}

func TestDamagedImportedVocabularyIsRefusedOrStaysInRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"bpe-shared", "unigram-separate"} {
		sound := loadTokenizer(t, filepath.Join(tokenizerFixtures, name)).Pair.Target.Bytes()
		for range 500 {
			if size := random.IntN(len(sound)); parses(sound[:size]) {
				t.Fatalf("%s: no error for the first %d bytes", name, size)
			}
			file := bytes.Clone(sound)
			for range 1 + random.IntN(3) {
				file[random.IntN(len(file))] = byte(random.Uint32())
			}
			v, err := vocab.Parse(file)
			if err != nil {
				continue
			}
			ids := v.Encode(">>fra<< the ﬁrst  Ａ① mill[sep]e\u0301 河\x00\xff</s>")
			if slices.Min(ids) <= vocab.EOS || int(slices.Max(ids)) >= v.Size() || !utf8.ValidString(v.Decode(ids)) {
				t.Fatalf("%s: ids %v, text %q", name, ids, v.Decode(ids))
			}
		}
	}
}

func parses(vocabulary []byte) bool {
	_, err := vocab.Parse(vocabulary)
	return err == nil
}
