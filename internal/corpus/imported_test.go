package corpus

import (
	"fmt"
	"slices"
	"testing"

	"chorus/internal/model/marian"
)

func TestImportedVocabulariesNormaliseAndDropWhatVanishes(t *testing.T) {
	tokenizer, err := marian.ReadTokenizer("../model/marian/testdata/tokenizers/unigram-shared", "", "")
	must(t, err)
	t.Chdir(t.TempDir())
	files := writeRows(t, "pairs.tsv", []string{">>fra<< 河水２０２４\tthe   mill", "\u200b\u200b\tthe river"})
	data := prepare(t, Options{Files: files, Dev: writeRows(t, "dev.tsv", []string{"磨坊\ta mill"}), Vocabularies: &tokenizer.Pair, MaxLoss: new(1.0)}, "data")
	if got := decoded(t, data, data.Train); !slices.Equal(got, []string{">>fra<< 河水2024\tthe mill"}) {
		t.Errorf("got %q", got)
	}
	if got := fmt.Sprint(data.Files[0].Dropped); got != "map[empty side:1]" || !data.Vocabularies.Shared() {
		t.Errorf("dropped %s, shared %t", got, data.Vocabularies.Shared())
	}
}

func TestAnotherLanguageThanTheModelsIsRefusedWithTheImportThatWorks(t *testing.T) {
	tokenizer, err := marian.ReadTokenizer("../model/marian/testdata/tokenizers/unigram-shared", "mul", "eng")
	must(t, err)
	_, err = Options{From: "zh", Vocabularies: &tokenizer.Pair}.complete()
	wantError(t, err, "chorus import DIR -o MODEL --from zh --to eng")
	_, err = Options{From: "zh; ls", Vocabularies: &tokenizer.Pair}.complete()
	wantError(t, err, "must be tags")
}
