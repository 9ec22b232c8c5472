package vocab

import "testing"

func TestPlain(t *testing.T) {
	for _, c := range []struct{ training, text, want string }{
		{`say "it's" 1 - café`, "“ｉｔ’ｓ”\u00a0１ – cafe\u0301…", `"it's" 1 - café...`},
		{"好111，，,１“”", "好１２，“好”「好」", "好12，“好”“好”"},
		{"１１１1", "１1", "１1"},
		{"l’eau", "l'eau", "l’eau"},
		{"it's it's it’s", "it’s ‘it’", "it's 'it’"},
		{"cafe\u0301 the\u0301 é", "café the\u0301", "cafe\u0301 the\u0301"},
		{"fine ガ 102", "ﬁ\u00adne\tｶﾞ 10² ½", "fine ガ 10² ½"},
		{"a", "\u1112\u1161\u11ab 好 \xff😀", "한 好 \xff😀"},
	} {
		for _, kind := range []Kind{Characters, BPE, Words} {
			v, err := Train(t.Context(), kind, []string{c.training}, 400)
			if err != nil {
				t.Fatal(err)
			}
			if got := v.Plain(c.text); got != c.want {
				t.Errorf("%s of %q: got %q, want %q", kind, c.training, got, c.want)
			}
		}
	}
}
