package language

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/language"
	"golang.org/x/text/language/display"
	"golang.org/x/text/unicode/norm"
)

// Words returns the runs of letters in a name, in lower case.
func Words(name string) []string {
	return strings.FieldsFunc(norm.NFC.String(strings.ToLower(name)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsMark(r) })
}

func key(name string) string { return strings.Join(Words(name), " ") }

var tagsOfPair sync.Map // by [2]string

// Tags maps the names of a language, as their Words with spaces between, to the tags that they mean: "allemand" to de,
// and "german austria" to de-AT. It has the plain name in every language. It has those of regions and scripts in
// English, in the language itself and in the other one. The caller must not change it.
func Tags(tag, other string) map[string]string {
	tags, ok := tagsOfPair.Load([2]string{tag, other})
	if !ok {
		tags, _ = tagsOfPair.LoadOrStore([2]string{tag, other}, findTags(Base(tag), other))
	}
	return tags.(map[string]string)
}

func findTags(base, other string) map[string]string {
	tags := map[string]string{}
	own, ok := parse(base)
	if !ok {
		return tags
	}
	note := func(name, tag string) {
		if name = key(name); name != "" && tags[name] == "" {
			tags[name] = tag
		}
	}
	for _, name := range Names(base) {
		note(name, base)
	}
	for _, in := range display.Supported.Tags() {
		if namer := display.Languages(in); namer != nil {
			note(namer.Name(own), base)
		}
	}
	for _, in := range []language.Tag{language.English, own, language.All.Make(other)} {
		languages, regions, scripts := display.Languages(in), display.Regions(in), display.Scripts(in)
		if languages == nil || regions == nil || scripts == nil {
			continue
		}
		for _, region := range display.Values.Regions() {
			tag := base + "-" + region.String()
			note(languages.Name(language.Make(tag)), tag) // such as Brazilian Portuguese
			note(languages.Name(own)+" "+regions.Name(region), tag)
			note(languages.Name(own)+" "+region.String(), tag)
		}
		for _, script := range display.Values.Scripts() {
			note(languages.Name(own)+" "+scripts.Name(script), base+"-"+script.String())
		}
	}
	return tags
}

// IsName reports whether text is what a language with a two-letter code is called in English or in itself.
func IsName(text string) bool {
	name := key(text)
	return name != "" && slices.ContainsFunc(display.Values.BaseLanguages(), func(base language.Base) bool {
		return len(base.String()) == 2 && (key(display.English.Languages().Name(base)) == name || key(display.Self.Name(base)) == name)
	})
}
