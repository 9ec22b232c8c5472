package train_test

import (
	"testing"

	"chorus/internal/corpus/store"
	"chorus/internal/model/marian"
	"chorus/tests/fixture"
)

func TestSourcesGetTheTagThatTranslatingGivesThem(t *testing.T) {
	tokenizer, err := marian.ReadTokenizer("../model/marian/testdata/tokenizers/unigram-shared", "zh", "fr")
	fixture.Must(t, err)
	weightsAfter := func(tag string) string {
		dir, v := t.TempDir(), tokenizer.Pair
		w := store.NewWriter(dir, v)
		defer w.Close()
		for _, source := range []string{"河水", "水", "河", "河水很清", "很清", "水很清"} {
			pair := store.Pair{Source: v.Source.Encode(tag + source), Target: v.Target.Encode("the river")}
			fixture.Must(t, w.Train.Add(pair))
			fixture.Must(t, w.Dev.Add(pair))
		}
		_, err := w.Finish(nil, nil)
		fixture.Must(t, err)
		data, err := store.Open(dir)
		fixture.Must(t, err)
		defer func() { fixture.Must(t, data.Close()) }()
		return undisturbed(t, data, "-k 1 --steps 3").Weights
	}
	untagged := weightsAfter("")
	if weightsAfter(">>fra<< ") != untagged {
		t.Error("sources with no tag were learnt otherwise than those with the model's own")
	}
	if weightsAfter(">>deu<< ") == untagged {
		t.Error("another tag made no difference")
	}
}
