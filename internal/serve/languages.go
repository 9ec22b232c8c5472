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
	"chorus/internal/nmt/translator"
)

const autoSource = "auto"

// A pair is a model's languages.
type pair struct {
	from, to string
	sources  []string // from, in each script that the model reads
	tags     translator.Tags
	// The codes that /languages lists.
	sourceCodes, targetCodes []string
}

func newPair(model Model) pair {
	p := pair{from: model.Sources[0], to: model.To, sources: model.Sources, tags: model.Tags, targetCodes: codesOf(model.Tags)}
	for _, source := range p.sources {
		p.sourceCodes = append(p.sourceCodes, spellings(source)...)
	}
	for _, code := range spellings(p.to) {
		if !p.needsTag() && !slices.Contains(p.targetCodes, code) {
			p.targetCodes = append(p.targetCodes, code)
		}
	}
	return p
}

func isOne(tag string) bool { return language.IsOne(language.Standard(tag)) }

// direct returns the lines as the model must get them: where it has a tag for the target, that begins each line
// that has none. It refuses languages and scripts that the model does not have.
func (p pair) direct(source, target string, lines []string) ([]string, error) {
	isRead := slices.ContainsFunc(p.sources, func(own string) bool { return language.SameWriting(source, own) })
	if !isRead && !strings.EqualFold(source, autoSource) && isOne(p.from) {
		return nil, invalidf("%.40q is not supported as a source: %s", source, p)
	}
	tag := p.tags.Find(target)
	isServed := tag != "" || language.SameWriting(target, p.to) && !p.needsTag()
	if !isServed && isOne(p.to) {
		return nil, p.refuseTarget(target)
	}
	directed := slices.Clone(lines)
	for i, line := range lines {
		switch written := translator.LeadingTag(line); {
		case written != "":
			if err := p.tags.Check(written); err != nil {
				return nil, invalidf("a line cannot be translated: %v", err)
			}
		case !isServed:
			return nil, p.refuseTarget(target)
		case tag != "":
			directed[i] = tag + " " + line
		}
	}
	return directed, nil
}

func (p pair) String() string {
	return "this server translates from " + strings.Join(p.sourceCodes, ", ") + " to " + strings.Join(spellings(p.to), ", ")
}

// needsTag reports whether the model would have to guess the language for a line with no tag.
func (p pair) needsTag() bool { return len(p.tags) > 0 && !isOne(p.to) }

func (p pair) refuseTarget(target string) error {
	if len(p.tags) == 0 {
		return invalidf("%.40q is not supported as a target: %s", target, p)
	}
	return invalidf("%.40q is not supported as a target: give one from /languages (%s), or begin each line with a tag (%s)",
		target, translator.Some(p.targetCodes), translator.Some(p.tags))
}

type detection struct {
	Confidence float64 `json:"confidence"`
	Language   string  `json:"language"`
}

// detect names the model's source language, with the percentage of the letters that are in its script.
func (p pair) detect(lines []string) detection {
	own, letters, inScript := language.ScriptOf(language.Standard(p.from)), 0.0, 0.0
	for _, line := range lines {
		for _, r := range line[len(translator.LeadingTag(line)):] {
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
	add(p.sourceCodes, p.targetCodes)
	add(p.targetCodes, []string{})
	return listed
}

// spellings are the codes under which clients of old and new LibreTranslate servers look for a language,
// from the shortest to the most exact.
func spellings(code string) []string {
	full := language.Standard(code)
	if !language.Known(full) {
		return []string{code}
	}
	short := language.Base(full)
	if script := language.ScriptCode(full); script != language.ScriptCode(short) {
		short += "-" + script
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
	full := language.Standard(code)
	if !language.Known(full) {
		return code
	}
	return cmp.Or(display.English.Tags().Name(bcp47.All.Make(full)), code)
}

// codesOf returns the targets that /languages lists for a model's tags: the codes that choose each, or else its name.
func codesOf(tags translator.Tags) (codes []string) {
	for _, tag := range tags {
		name := translator.TagName(tag)
		own := slices.DeleteFunc(spellings(name), func(code string) bool { return tags.Find(code) != tag })
		if len(own) == 0 {
			own = []string{name}
		}
		codes = append(codes, own...)
	}
	slices.Sort(codes)
	return codes
}
