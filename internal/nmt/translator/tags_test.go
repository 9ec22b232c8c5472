package translator

import (
	"strings"
	"testing"
)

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
