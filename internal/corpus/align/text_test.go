package align

import (
	"slices"
	"testing"
)

func TestTextIsSplitByItsLanguage(t *testing.T) {
	got := SplitSentences([]string{"Chrám sv. Víta je starý. Stojí v Praze.", " ", "Prší."}, "cs-CZ")
	if want := []string{"Chrám sv. Víta je starý.", "Stojí v Praze.", "Prší."}; !slices.Equal(got.Sentences, want) || !slices.Equal(got.Paragraphs, []int{0, 2}) {
		t.Errorf("got %+v", got)
	}
}

func FuzzAnalyse(f *testing.F) {
	f.Add("版本 3.14 见 a.txt 文件。Dr. Lee paid $3.50.")
	f.Fuzz(func(t *testing.T, paragraph string) {
		if s := analyse(paragraph); s.length < 1 || len(s.tokens) > 0 && slices.Max(s.tokens) >= tokenSpace {
			t.Errorf("%q became %v", paragraph, s)
		}
	})
}
