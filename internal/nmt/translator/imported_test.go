package translator

import (
	"slices"
	"strings"
	"testing"

	"chorus/internal/corpus/vocab"
	"chorus/internal/marian"
)

func importedSegmenter(to string) *Segmenter {
	pair := must(marian.ReadTokenizer("../../marian/testdata/tokenizers/unigram-shared", "zh", to)).Pair
	return NewSegmenter(pair, longestSource)
}

func TestImportedVocabularySplitsByItsOwnTokens(t *testing.T) {
	s := importedSegmenter("fr")
	if line := must(s.Cut("河" + strings.Repeat(" ", 10_000) + "水")); len(line.Sources) != 1 {
		t.Errorf("spaces that the vocabulary squeezes gave %d pieces", len(line.Sources))
	}
	sources := s.encodePieces(must(s.Cut(">>fra<< " + strings.Repeat("河水很清，", 6))).Sources)
	if len(sources) < 2 {
		t.Fatalf("a long sentence has %d pieces", len(sources))
	}
	for _, ids := range sources {
		if first := s.source.Piece(ids[0]); first != ">>fra<<" || slices.Contains(ids, vocab.EOS) || len(ids) > longestSource {
			t.Errorf("a piece has the ids %v, which begin with %q", ids, first)
		}
	}
}

func TestAModelWithSeveralTargetsNeedsATag(t *testing.T) {
	s := importedSegmenter("mul")
	for line, want := range map[string]string{"河水。": "it has no tag", ">>xyz<< 河水。": "not a tag of this model's", ">>fr<< 河水。": "write >>fra<<"} {
		if _, err := s.Cut(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if got := show(must(s.Cut("3.14"))); got != "3.14" {
		t.Errorf("a number needs no tag, but gave %q", got)
	}
	if err := s.SetTarget("sv"); err == nil {
		t.Error("a language without a tag was chosen")
	}
	if err := s.SetTarget("fr-CA"); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Segmenter{s, importedSegmenter("fr")} {
		if got, want := show(must(s.Cut("河水。很清。"))), "[>>fra<< 河水。] [>>fra<< 很清。]"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAStoredSourceKeepsItsUnknownTokensAndGetsItsTag(t *testing.T) {
	s := importedSegmenter("fr")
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

func TestALanguageFindsItsTag(t *testing.T) {
	for names, chosen := range map[string]map[string]string{
		"cmn cmn_Hans cmn_Hant deu es_AR hbs spa por pt_BR srp_Cyrl srp_Latn tgl odd9": {
			"de": "deu", "DE-at": "deu", "zh": "cmn_Hans", "zh-Hans": "cmn_Hans", "zh-CN": "cmn_Hans", "zho": "cmn_Hans", "cmn": "cmn",
			"zt": "cmn_Hant", "zh-Hant": "cmn_Hant", "zh-TW": "cmn_Hant", "es": "spa", "es-AR": "es_AR", "es-MX": "spa", "pt": "por", "pb": "pt_BR",
			"sr": "srp_Cyrl", "sr@latin": "srp_Latn", "sr_RS@latin": "srp_Latn", "tl": "tgl", "ODD9": "odd9", "fr": "", "mul": "", "de-Cyrl": "",
		},
		"pob por":        {"pt-BR": "pob", "pt_BR.UTF-8": "pob", "pt": "por", "pt-PT": "por"},
		"pt pt_PT pt_br": {"pt-BR": "pt_br", "por_BR": "pt_br", "pt-PT": "pt_PT", "por": "pt"},
	} {
		var tags Tags
		for name := range strings.FieldsSeq(names) {
			tags = append(tags, ">>"+name+"<<")
		}
		for target, name := range chosen {
			if got := TagName(tags.Find(target)); got != name {
				t.Errorf("%s: got %q, want %q", target, got, name)
			}
		}
	}
}
