// Package language interprets language tags as people write them (zh, ZH, zh-CN, zh_Hans, zho or cmn), and tells
// two languages apart by their scripts.
package language

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/language/display"
)

func parse(tag string) (language.Tag, bool) {
	parsed, err := language.All.Parse(Standard(tag))
	_, confidence := parsed.Base()
	return parsed, err == nil && confidence == language.Exact
}

// Known reports whether tag is a BCP 47 tag of a registered language.
func Known(tag string) bool {
	_, ok := parse(tag)
	return ok
}

// IsOne is false for what multilingual models have in place of a language, such as mul, roa or ROMANCE,
// which have no likeliest script.
func IsOne(tag string) bool {
	script, _ := language.All.Make(tag).Script()
	return Known(tag) && script.String() != "Zzzz"
}

// Base returns the language of a tag in its shortest form, without region or script. A name that is no known tag
// stands for itself, in lower case.
func Base(tag string) string {
	parsed, ok := parse(tag)
	if !ok {
		return strings.ToLower(tag)
	}
	base, _ := parsed.Base()
	return base.String()
}

// Same reports whether two tags name one language, whatever their regions and scripts.
func Same(a, b string) bool { return Base(a) == Base(b) }

// Names returns what a language is called in itself, in English and in Chinese, in lower case.
func Names(tag string) []string {
	base, ok := parse(Base(tag))
	if !ok {
		return nil
	}
	names := map[string][]string{"zh": {"mandarin", "汉语", "简体中文", "繁體中文"}}[Base(tag)]
	for _, namer := range []display.Namer{display.Self, display.English.Languages(), display.SimplifiedChinese.Languages()} {
		name := strings.ToLower(namer.Name(base))
		names = append(names, name, strings.Replace(name, "语", "文", 1)) // 英语 is 英文 too
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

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
