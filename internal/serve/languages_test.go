package serve

import "testing"

func TestLanguageCodes(t *testing.T) {
	for _, c := range []struct {
		pair
		source, target, line string
		accepted             bool
	}{
		{pair{"zh", "en"}, "zh-Hans", "en", "a", true},
		{pair{"zho", "eng"}, "zh-CN", "en-GB", "a", true},
		{pair{"zh", "en"}, "zt", "en", "a", true},
		{pair{"zh", "en"}, "ja", "en", "a", false},
		{pair{"zh", "en"}, "zh", "fr", ">>fra<< a", false},
		{pair{"en", "zh"}, "en", "zh-Hans", "a", true},
		{pair{"en", "zh"}, "en", "zh_CN", "a", true},
		{pair{"en", "zh"}, "en", "zh-TW", "a", false},
		{pair{"en", "zh"}, "en", "zt", "a", false},
		{pair{"en", "zh-Hant"}, "en", "zt", "a", true},
		{pair{"mul", "en"}, "fr", "en", "a", true},
		{pair{"en", "mul"}, "en", "mul", "a", true},
		{pair{"en", "mul"}, "en", "fr", "a", false},
		{pair{"en", "ROMANCE"}, "en", "fr", ">>fr<< a", true},
		{pair{"en", "roa"}, "en", "fr", ">>fra<< a", true},
	} {
		if err := c.check(c.source, c.target, []string{c.line}); (err == nil) != c.accepted {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
