package language

import "testing"

func TestSameWriting(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"sr@latin", "srp_Latn"}: true, {"sr_RS.UTF-8@latin", "sr-Latn"}: true, {"sr@latin", "sr"}: false, {"uz@cyrillic", "uzb_Cyrl"}: true,
		{"de_DE@euro", "de"}: true, {"pt_BR.utf8", "por"}: true, {"pob", "pt"}: true, {"zt", "zh_TW"}: true, {"zh-TW", "zh"}: false, {"de", "fr"}: false,
	} {
		if got := SameWriting(pair[0], pair[1]); got != want {
			t.Errorf("%v: got %v", pair, got)
		}
	}
}
