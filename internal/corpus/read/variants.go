package read

import (
	"fmt"
	"slices"
	"strings"

	bcp47 "golang.org/x/text/language"

	"chorus/internal/corpus/language"
)

var sideFlags = [2]string{language.From: "--from", language.To: "--to"}

// variant is what a tag says beyond its language.
type variant struct {
	script   string // given or likely: Hant for zh-TW
	region   string // given, or empty
	specific bool   // a script or a region is given
}

func variantOf(tag string) variant {
	parsed, _ := bcp47.All.Parse(language.Standard(tag))
	script, scriptConfidence := parsed.Script()
	v := variant{script: script.String(), specific: scriptConfidence == bcp47.Exact}
	if region, confidence := parsed.Region(); confidence == bcp47.Exact {
		v.region, v.specific = region.String(), true
	}
	return v
}

// fit is 0 if a file's tag is not what was asked for, and otherwise the higher the better it is.
func fit(tag, want string) int {
	if !language.Same(tag, want) {
		return 0
	}
	has, wants := variantOf(tag), variantOf(want)
	switch {
	case has == wants:
		return 3
	case !has.specific || !wants.specific:
		return 1
	case has.script == wants.script && (has.region == "" || wants.region == ""):
		return 2
	}
	return 0
}

// bestFits returns the places of the tags that fit equally well, and better than the others.
func bestFits(tags []string, want string) (places []int) {
	best := 1
	for i, tag := range tags {
		switch f := fit(tag, want); {
		case f > best:
			best, places = f, []int{i}
		case f == best:
			places = append(places, i)
		}
	}
	return places
}

// chooseVariant returns the place of the tag that fits, or -1. Of equal tags it takes the first.
func chooseVariant(tags []string, want string, side language.Side) (int, error) {
	places := bestFits(tags, want)
	if len(places) == 0 {
		return -1, nil
	}
	for _, i := range places[1:] {
		if variantOf(tags[i]) != variantOf(tags[places[0]]) {
			return -1, competing(tags[places[0]], tags[i], side)
		}
	}
	return places[0], nil
}

func competing(a, b string, side language.Side) error {
	return fmt.Errorf("it has both %s and %s: choose one with %s", listed([]string{a}), listed([]string{b}), sideFlags[side])
}

// CheckScripts refuses a corpus whose targets are in another script than those of an earlier one, unless to names a
// variant. A model that learnt from both would write a mixture, whereas it only gains from reading both.
func (r *Report) CheckScripts(earlier []Report, to string) error {
	tells := func(r *Report) bool {
		return r.Pairs > 0 && r.TargetTag != "" && language.Same(r.TargetTag, to) && variantOf(r.TargetTag).specific
	}
	if variantOf(to).specific || !tells(r) {
		return nil
	}
	// The earlier ones agree, so the last that tells stands for them all.
	for _, other := range slices.Backward(earlier) {
		switch {
		case !tells(&other):
		case language.SameWriting(other.TargetTag, r.TargetTag):
			return nil
		default:
			return fmt.Errorf("%s translates into %s and %s into %s, so a model would mix two scripts: give only the files of one, "+
				"or prepare them apart to train on both", other.Name, listed([]string{other.TargetTag}), r.Name, listed([]string{r.TargetTag}))
		}
	}
	return nil
}

// sideFinder finds the two languages among those of each record of a file.
type sideFinder struct {
	wanted [2]string
	first  [2]string // the first tag taken for each side
	seen   []string  // for an error
	known  map[string][2]int
}

// find returns the places of the source and the target, or false. Variants compete where they stand in one record,
// or differ in script: a memory of en-GB and en-US units is all English.
func (s *sideFinder) find(tags []string) (places [2]int, ok bool, err error) {
	const maxKnown, maxKeyBytes, maxSeen = 1 << 12, 1 << 12, 20
	key := strings.Join(tags, "\x00")
	places, ok = s.known[key]
	if !ok {
		for side, want := range s.wanted {
			if places[side], err = chooseVariant(tags, want, language.Side(side)); err != nil {
				return places, false, err
			}
			if places[side] < 0 || variantOf(want).specific {
				continue
			}
			if tag := tags[places[side]]; s.first[side] == "" {
				s.first[side] = tag
			} else if variantOf(tag).script != variantOf(s.first[side]).script {
				return places, false, competing(s.first[side], tag, language.Side(side))
			}
		}
		for _, tag := range tags {
			if len(s.seen) < maxSeen && tag != "" && !slices.Contains(s.seen, tag) {
				s.seen = append(s.seen, tag)
			}
		}
		if len(s.known) < maxKnown && len(key) < maxKeyBytes {
			s.known[key] = places
		}
	}
	return places, min(places[0], places[1]) >= 0 && places[0] != places[1], nil
}
