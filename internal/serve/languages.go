package serve

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	bcp47 "golang.org/x/text/language"
	"golang.org/x/text/language/display"

	"chorus/internal/corpus/language"
)

const autoSource = "auto"

// libreCodes are LibreTranslate's older codes, with the tags that it lists for them now.
var libreCodes = map[string]string{"zh": "zh-Hans", "zt": "zh-Hant", "pb": "pt-BR"}

var targetTag = regexp.MustCompile(`^>>[^<>\s]+<<`)

// A pair is a model's languages.
type pair struct{ from, to string }

func standard(code string) string { return cmp.Or(libreCodes[strings.ToLower(code)], code) }

// isOneLanguage is false for what multilingual models have in place of one, such as mul or ROMANCE.
func isOneLanguage(code string) bool { return language.Known(code) && script(code) != "Zzzz" }

func script(code string) string {
	likeliest, _ := bcp47.All.Make(code).Script()
	return likeliest.String()
}

// check refuses languages that the model does not have. A source may be in any script of its language.
func (p pair) check(source, target string, lines []string) error {
	if source != p.from && !strings.EqualFold(source, autoSource) && isOneLanguage(p.from) && !language.Same(standard(source), p.from) {
		return invalidf("%.40q is not supported as a source: this server translates from %s to %s", source, p.from, p.to)
	}
	switch {
	case target == p.to:
	case language.Same(standard(target), p.to) && script(standard(target)) == script(p.to):
	case isOneLanguage(p.to):
		return invalidf("%.40q is not supported as a target: this server translates from %s to %s", target, p.from, p.to)
	case slices.ContainsFunc(lines, func(line string) bool { return !targetTag.MatchString(line) }):
		return invalidf("%.40q is not supported as a target: give %s, or begin each line with a tag of the model's, such as >>fra<<", target, p.to)
	}
	return nil
}

type detection struct {
	Confidence float64 `json:"confidence"`
	Language   string  `json:"language"`
}

// detect names the model's source language, with the percentage of the letters that are in its script.
func (p pair) detect(lines []string) detection {
	own, letters, inScript := language.ScriptOf(p.from), 0.0, 0.0
	for _, line := range lines {
		for _, r := range targetTag.ReplaceAllString(line, "") {
			if unicode.IsLetter(r) {
				letters++
				if unicode.In(r, own...) {
					inScript++
				}
			}
		}
	}
	return detection{math.Round(100 * inScript / max(letters, 1)), p.from}
}

type listedLanguage struct {
	Code    string   `json:"code"`
	Name    string   `json:"name"`
	Targets []string `json:"targets"`
}

// list is the answer to GET /languages.
func (p pair) list() (listed []listedLanguage) {
	add := func(codes, targets []string) {
		for _, code := range codes {
			if !slices.ContainsFunc(listed, func(l listedLanguage) bool { return l.Code == code }) {
				listed = append(listed, listedLanguage{code, englishName(code), targets})
			}
		}
	}
	add(spellings(p.from), spellings(p.to))
	add(spellings(p.to), []string{})
	return listed
}

// spellings are the codes under which clients of old and new LibreTranslate servers look for a language.
func spellings(code string) []string {
	if !language.Known(code) {
		return []string{code}
	}
	codes := []string{code}
	for _, other := range []string{language.Base(code), standard(language.Base(code))} {
		if !slices.Contains(codes, other) && script(other) == script(code) {
			codes = append(codes, other)
		}
	}
	return codes
}

func englishName(code string) string {
	if !language.Known(code) {
		return code
	}
	return cmp.Or(display.English.Tags().Name(bcp47.All.Make(code)), code)
}
