package clean

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	chinese  = "河水从老磨坊旁边流过。"
	english  = "The river runs past the old mill."
	german   = "Der Fluss fließt an der alten Mühle vorbei, und die Kinder spielen nicht weit davon auf einer Wiese."
	french   = "La rivière passe devant le vieux moulin, et les enfants jouent dans une prairie qui est tout près."
	longText = "The river runs past the old mill, and the children are playing in a meadow that is not far from there."
)

func TestReasons(t *testing.T) {
	for _, c := range []struct{ languages, source, target, want string }{
		{"zh en", chinese, english, ""},
		{"zh en", "一二三。", "one two three.", ""},
		{"zh en", "见 :func:`os.path.join` 和 PyObject_GetAttrString。", "See :func:`os.path.join` and PyObject_GetAttrString.", ""},
		{"zh en", "PDF", "Portable Document", ""},
		{"zh en", "好", "That is all right.", ""},
		{"zh en", "“ありがとう”是谢谢。", "ありがとう means thanks.", ""},
		{"zh en", "“谢谢”表示感激。", "The word 谢谢 shows thanks.", ""},
		{"zh en", "冷静点。", "Be calm.", ""}, // two of its GBK sequences are UTF-8
		{"zh en", "替换为 \ufffd。", "Replace it with \ufffd.", ""},
		{"zh en", "一打鸡蛋多少钱？", "How much do a dozen eggs cost?", ""},
		{"de en", german, longText, ""},
		{"de en", "„Fuß“ und „Maß“", "“Foot” and “measure”", ""},
		{"fr en", "«\u00a0Un café\u00a0» et “un thé…”", "A coffee and a tea", ""},
		{"pt en", "“IRMÃ”", "SISTER", ""},
		{"ja en", "東京都知事選挙", "Tokyo governor election", ""},
		{"sr-Latn en", "Reka teče pored stare vodenice da bi se deca igrala.", english, ""},
		{"yo en", "Àwọn ọmọ náà lọ sí ilé ìtajà Save the Children ní àárọ̀ yìí láti ra ìwé.", longText, ""},
		{"yo en", "Awon omo to wa ni ile iwe naa ko le lo si oja nitori ojo to n ro.", longText, ""},
		{"cs en", "Ve středu to bude další velký zápas v Londýně.", english, ""},
		{"sr en", "Reka teče pored stare vodenice da bi se deca igrala.", english, ""},
		{"xx yy", chinese, english, ""},

		{"zh en", "Open  File", "open file", Identical},
		{"zh en", english, chinese, Swapped},
		{"zh en", "Hello", "你好", Swapped},
		{"de en", longText, german, Swapped},
		{"zh en", "The children play in a meadow.", english, OtherLanguage},
		{"zh en", chinese, "孩子们在草地上玩。", OtherLanguage},
		{"zh en", "川は古い水車小屋のそばを流れる。", english, OtherLanguage},
		{"zh en", "강은 오래된 방앗간 옆을 흐른다.", english, OtherLanguage},
		{"ja en", "孩子们在老磨坊旁边的草地上玩。", english, OtherLanguage},
		{"zh en", chinese + chinese + chinese, french, OtherLanguage},
		{"de en", french, longText, OtherLanguage},
		{"yo en", longText, english + english, OtherLanguage},
		{"sr en", longText, english + english, OtherLanguage},
		{"sr-Cyrl en", "Reka teče pored stare vodenice da bi se deca igrala.", english, OtherLanguage},
		{"ru en", chinese, english, OtherLanguage},
		{"zh en", "河水。", longText, LengthRatio},
		{"zh en", chinese + chinese, "River.", LengthRatio},
		{"zh en", "河水\ufffd", "River", BrokenEncoding},
		{"zh en", latin1(chinese), english, BrokenEncoding},
		{"zh en", "浣犲ソ", "Hello", BrokenEncoding},
		{"zh en", "ÄãºÃÂð", "How are you", BrokenEncoding},
		{"zh en", "不是。", western("It isn’t."), BrokenEncoding},
		{"de en", western("Mühle"), "mill", BrokenEncoding},
		{"de en", gbk("Mühle"), "mill", BrokenEncoding},
	} {
		from, to, _ := strings.Cut(c.languages, " ")
		if got := NewFilter(from, to, Options{}).Reason(c.source, c.target); got != c.want {
			t.Errorf("%v: got %q", c, got)
		}
		if got := NewFilter(to, from, Options{}).Reason(c.target, c.source); got != c.want {
			t.Errorf("%v: got %q in the other direction", c, got)
		}
		if c.want != "" && Remedies[c.want] == "" {
			t.Errorf("%q has no remedy", c.want)
		}
	}
}

func TestOptionsKeepWhatTheyName(t *testing.T) {
	for options, p := range map[Options]pair{
		{KeepIdentical: true}:   {english, english},
		{AnyLanguage: true}:     {english, chinese},
		{MaxRatio: 20}:          {"河水。", longText},
		{MaxRatio: math.Inf(1)}: {"水", longText + longText},
	} {
		if NewFilter("zh", "en", Options{}).Reason(p.source, p.target) == "" {
			t.Errorf("the defaults keep %v", p)
		}
		if reason := NewFilter("zh", "en", options).Reason(p.source, p.target); reason != "" {
			t.Errorf("%+v drops %v for %s", options, p, reason)
		}
	}
}

func TestWrongLanguage(t *testing.T) {
	for text, want := range map[string]bool{chinese: false, "dh_make -f x.tar.gz": false, "3.14": false, "": false, english: true} {
		if WrongLanguage(text, "zh-CN", "en") != want {
			t.Errorf("WrongLanguage(%q) is not %v", text, want)
		}
	}
}

func TestEnglishIsFoundUnderEachTagOfALanguage(t *testing.T) {
	// Model-written.
	const norwegian, tagalog = "Elva renner forbi den gamle mølla, og barna leker på ett av jordene like ved.", "Dumadaloy ang ilog sa tabi ng lumang gilingan, at naglalaro ang mga bata sa parang."
	for tag, own := range map[string]string{"nb": norwegian, "no": norwegian, "nb_NO": norwegian, "tl": tagalog, "fil": tagalog} {
		if !WrongLanguage(longText, tag, "en") || WrongLanguage(own, tag, "en") {
			t.Errorf("%s is not told from English", tag)
		}
	}
}

func TestAnyChineseIsKeptUntilItIsMisread(t *testing.T) {
	characters := []rune("一二三四五六七八九十猫狗鱼鸟红绿大小河水从老磨坊旁边流过冷静点语法变化")
	random, filter := rand.New(rand.NewPCG(1, 1)), NewFilter("zh", "en", Options{})
	for range 5000 {
		text := ""
		for range 2 + random.IntN(8) {
			text += string(characters[random.IntN(len(characters))])
		}
		text += "。"
		if reason := filter.Reason(text, english); reason != "" {
			t.Fatalf("%q is dropped for %s", text, reason)
		}
		for _, misread := range []string{western(text), latin1(text), gbk(text)} {
			if reason := filter.Reason(misread, english); reason != BrokenEncoding {
				t.Fatalf("%q, which was %q, gives %q", misread, text, reason)
			}
		}
	}
}

func FuzzReason(f *testing.F) {
	f.Add(chinese, french)
	f.Add(gbk(chinese)+"\xff", western(german))
	forward, backward := NewFilter("zh", "en", Options{}), NewFilter("en", "zh", Options{})
	f.Fuzz(func(t *testing.T, source, target string) {
		if a, b := forward.Reason(source, target), backward.Reason(target, source); a != b {
			t.Errorf("%q one way, and %q the other", a, b)
		}
	})
}
