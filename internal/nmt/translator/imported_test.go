package translator

import (
	"slices"
	"strings"
	"testing"

	"chorus/internal/corpus/vocab"
	"chorus/internal/marian"
	"chorus/internal/run"
)

func TestImportedVocabularySplitsByItsOwnTokens(t *testing.T) {
	pair := must(marian.ReadTokenizer("../../marian/testdata/tokenizers/unigram-shared", "", "")).Pair
	translator := load(t, randomModel(t, 1, nil, func(d *run.Description) {
		d.Vocabularies, d.Shape.SourceVocab, d.Shape.TargetVocab = pair, pair.Source.Size(), pair.Target.Size()
	}), AllComponents)

	gap := "河" + strings.Repeat(" ", 10_000) + "水"
	pieces, counts := translator.splitLines([]string{gap, ">>fra<< " + strings.Repeat("河水很清。", 6)})
	if !slices.Equal(counts, []int{1, 6}) {
		t.Fatalf("the lines have %v pieces", counts)
	}
	for _, ids := range translator.encodePieces(pieces[1:]) {
		if first := pair.Source.Piece(ids[0]); first != ">>fra<<" || slices.Contains(ids, vocab.EOS) {
			t.Errorf("a piece has the ids %v, which begin with %q", ids, first)
		}
	}
}
