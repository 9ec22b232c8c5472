package serve

import (
	"cmp"
	"math"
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

// A pair is a model's languages.
type pair struct {
	from, to string
	tags     Tags
}

func standard(code string) string { return cmp.Or(libreCodes[strings.ToLower(code)], code) }

func script(code string) string {
	likeliest, _ := bcp47.All.Make(code).Script()
	return likeliest.String()
}

// direct returns the lines as the model must get them: where it has a tag for the target, that begins each line
// that has none. It refuses languages that the model does not have. A source may be in any script of its language.
func (p pair) direct(source, target string, lines []string) ([]string, error) {
	if source != p.from && !strings.EqualFold(source, autoSource) && language.IsOne(p.from) && !language.Same(standard(source), p.from) {
		return nil, invalidf("%.40q is not supported as a source: this server translates from %s to %s", source, p.from, p.to)
	}
	tag := p.tags.find(target)
	isOwn := target == p.to || language.Same(standard(target), p.to) && script(standard(target)) == script(p.to)
	isServed := tag != "" || isOwn && !p.needsTag()
	if !isServed && language.IsOne(p.to) {
		return nil, p.refuseTarget(target)
	}
	directed := slices.Clone(lines)
	for i, line := range lines {
		switch written := targetTag.FindString(line); {
		case written != "":
			if err := p.tags.check(written); err != nil {
				return nil, err
			}
		case !isServed:
			return nil, p.refuseTarget(target)
		case tag != "":
			directed[i] = tag + " " + line
		}
	}
	return directed, nil
}

// needsTag reports whether the model would have to guess the language for a line with no tag.
func (p pair) needsTag() bool { return len(p.tags.all) > 0 && !language.IsOne(p.to) }

func (p pair) refuseTarget(target string) error {
	if len(p.tags.all) == 0 {
		return invalidf("%.40q is not supported as a target: this server translates from %s to %s", target, p.from, p.to)
	}
	return invalidf("%.40q is not supported as a target: give one from /languages (%s), or begin each line with a tag (%s)",
		target, some(p.targets()), some(p.tags.all))
}

func (p pair) targets() []string {
	codes := slices.Clone(p.tags.codes)
	for _, code := range spellings(p.to) {
		if !p.needsTag() && !slices.Contains(codes, code) {
			codes = append(codes, code)
		}
	}
	return codes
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
	return detection{math.Round(100 * inScript / max(letters, 1)), spellings(p.from)[0]}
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
	add(spellings(p.from), p.targets())
	add(p.targets(), []string{})
	return listed
}

// spellings are the codes under which clients of old and new LibreTranslate servers look for a language,
// from the shortest to the most exact.
func spellings(code string) []string {
	full := standard(code)
	if !language.Known(full) {
		return []string{code}
	}
	short := language.Base(full)
	if script(full) != script(short) {
		short += "-" + script(full)
	}
	switch _, _, region := bcp47.All.Make(full).Raw(); {
	case short == "zh":
		return []string{"zh", "zh-Hans"}
	case short == "zh-Hant":
		return []string{"zt", "zh-Hant"}
	case short == "pt" && region.String() == "BR":
		return []string{"pt", "pb", "pt-BR"}
	case short == "no":
		return []string{"nb"}
	case short == "fil":
		return []string{"tl"}
	}
	return []string{short}
}

func englishName(code string) string {
	if !language.Known(code) {
		code = standard(code)
	}
	if !language.Known(code) {
		return code
	}
	return cmp.Or(display.English.Tags().Name(bcp47.All.Make(code)), code)
}
