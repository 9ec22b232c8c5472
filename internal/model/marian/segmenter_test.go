package marian

import (
	"slices"
	"strings"
	"testing"

	"chorus/internal/corpus/vocab"
	"chorus/internal/nmt/translator"
)

const longestSource = 12

type segmenter struct {
	*translator.Segmenter
	source *vocab.Vocabulary
}

func importedSegmenter(t *testing.T, to string) segmenter {
	tokenizer, err := ReadTokenizer("testdata/tokenizers/unigram-shared", "zh", to)
	must(t, err)
	return segmenter{translator.NewSegmenter(tokenizer.Pair, longestSource), tokenizer.Pair.Source}
}

func (s segmenter) sources(t *testing.T, text string) []string {
	line, err := s.Cut(text)
	must(t, err)
	return line.Sources
}

func TestImportedVocabularySplitsByItsOwnTokens(t *testing.T) {
	s := importedSegmenter(t, "fr")
	if sources := s.sources(t, "河"+strings.Repeat(" ", 10_000)+"水"); len(sources) != 1 {
		t.Errorf("spaces that the vocabulary squeezes gave %d pieces", len(sources))
	}
	sources := s.sources(t, ">>fra<< "+strings.Repeat("河水很清，", 6))
	if len(sources) < 2 {
		t.Fatalf("a long sentence has %d pieces", len(sources))
	}
	for _, source := range sources {
		ids := s.source.Encode(source)
		if first := s.source.Piece(ids[0]); first != ">>fra<<" || slices.Contains(ids, vocab.EOS) || len(ids) > longestSource {
			t.Errorf("a piece has the ids %v, which begin with %q", ids, first)
		}
	}
}

func TestAModelWithSeveralTargetsNeedsATag(t *testing.T) {
	s := importedSegmenter(t, "mul")
	for line, want := range map[string]string{"河水。": "it has no tag", ">>xyz<< 河水。": "not a tag of this model's", ">>fr<< 河水。": "write >>fra<<"} {
		if _, err := s.Cut(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if got := s.sources(t, "3.14"); len(got) != 0 {
		t.Errorf("a number needs no tag, but gave %q", got)
	}
	if err := s.SetTarget("sv"); err == nil {
		t.Error("a language without a tag was chosen")
	}
	if err := s.SetTarget("fr-CA"); err != nil {
		t.Fatal(err)
	}
	for _, s := range []segmenter{s, importedSegmenter(t, "fr")} {
		if got, want := s.sources(t, "河水。很清。"), []string{">>fra<< 河水。", ">>fra<< 很清。"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAStoredSourceKeepsItsUnknownTokensAndGetsItsTag(t *testing.T) {
	s := importedSegmenter(t, "fr")
	stored := s.source.Encode("河龘水")
	want := append(s.source.Encode(">>fra<<"), stored...)
	if !slices.Contains(stored, vocab.Unknown) {
		t.Fatal("the vocabulary knows every character")
	}
	for _, source := range [][]int32{stored, want} {
		if _, got, err := s.CutStored(source); err != nil || len(got) != 1 || !slices.Equal(got[0], want) || !slices.Equal(s.TagStored(source), want) {
			t.Errorf("%v gives %v, %v and %v, want %v", source, got, err, s.TagStored(source), want)
		}
	}
}
