package language

import (
	"cmp"
	"strings"

	"golang.org/x/text/language"
)

var (
	// ownCodes are those of OPUS and LibreTranslate for what BCP 47 tells by a region or a script.
	ownCodes = map[string]string{"pb": "pt-BR", "pob": "pt-BR", "zt": "zh-Hant", "zht": "zh-Hant", "zhs": "zh-Hans"}
	// modifiers are the scripts that a POSIX locale names after its @.
	modifiers = map[string]string{"latin": "Latn", "latn": "Latn", "cyrillic": "Cyrl", "cyrl": "Cyrl", "devanagari": "Deva", "iqtelif": "Latn"}
)

// Standard rewrites in BCP 47 what is not in it: a POSIX locale such as sr_RS.UTF-8@latin, or a code such as pob.
func Standard(tag string) string {
	locale, modifier, _ := strings.Cut(tag, "@")
	if name, _, found := strings.Cut(strings.ToLower(locale), ".utf"); found {
		locale = name
	}
	if script := modifiers[strings.ToLower(modifier)]; script != "" {
		base, region, _ := strings.Cut(strings.ReplaceAll(locale, "_", "-"), "-")
		return strings.TrimSuffix(base+"-"+script+"-"+region, "-")
	}
	return cmp.Or(ownCodes[strings.ToLower(locale)], locale)
}

// ScriptCode returns the ISO 15924 code of the script that a tag names, or else of its language's usual one.
func ScriptCode(tag string) string {
	script, _ := language.All.Make(Standard(tag)).Script()
	return script.String()
}

// SameWriting reports whether two tags name one language in one script, whatever their regions.
func SameWriting(a, b string) bool {
	return Same(Standard(a), Standard(b)) && ScriptCode(a) == ScriptCode(b)
}
