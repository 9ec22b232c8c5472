package read

import (
	"cmp"
	"encoding/xml"
	"strings"

	"chorus/internal/corpus/language"
)

// readXLIFF reads the pairs below the open element: each trans-unit of XLIFF 1.2, or each segment of XLIFF 2. Version
// 1.2 gives the languages for each file, and version 2 at the root.
func (x *xmlReader) readXLIFF(tags [2]string, sides *sideFinder, out *collector) error {
	return x.children(func(element xml.StartElement) error {
		switch nameOf(element) {
		case "file":
			own := [2]string{cmp.Or(attribute(element, "source-language"), tags[0]), cmp.Or(attribute(element, "target-language"), tags[1])}
			return x.readXLIFF(own, sides, out)
		case "trans-unit", "segment":
			out.line = x.line()
			u := xliffUnit{element: element, tags: tags, codes: map[string]string{}}
			if err := x.unit(func(child xml.StartElement) error { return u.take(x, child) }); err != nil {
				return err
			}
			return u.add(x, sides, out)
		}
		return x.readXLIFF(tags, sides, out)
	})
}

type xliffUnit struct {
	element, targetElement    xml.StartElement
	tags                      [2]string
	source, segmented, target content
	codes                     map[string]string
	trados                    map[string]xml.StartElement // each segment's status, by its id
}

func (u *xliffUnit) take(x *xmlReader, child xml.StartElement) (err error) {
	switch nameOf(child) {
	case "source":
		u.tags[0] = cmp.Or(u.tags[0], attribute(child, "lang"))
		u.source, err = x.content(u.codes)
	case "seg-source":
		u.segmented, err = x.content(u.codes)
	case "target":
		u.tags[1], u.targetElement = cmp.Or(u.tags[1], attribute(child, "lang")), child
		u.target, err = x.content(u.codes)
	case "seg-defs":
		u.trados = map[string]xml.StartElement{}
		err = x.children(func(seg xml.StartElement) error {
			u.trados[attribute(seg, "id")] = seg
			return x.skip()
		})
	default: // notes, and the suggestions of alt-trans
		err = x.skip()
	}
	return err
}

// segments returns the sides of each segment, or of the whole unit if the target is not cut as the source is.
func (u *xliffUnit) segments() (ids []string, texts [][2]string) {
	sources := u.segmented.segments
	if len(sources) == 0 {
		sources = u.source.segments
	}
	if len(sources) == 0 || len(u.target.segments) == 0 && u.target.text != "" {
		return []string{""}, [][2]string{{cmp.Or(u.source.text, u.segmented.text), u.target.text}}
	}
	targets := map[string][]string{} // the id is optional, and then the order counts
	for _, s := range u.target.segments {
		targets[s.id] = append(targets[s.id], s.text)
	}
	for _, s := range sources {
		pair := [2]string{s.text}
		if left := targets[s.id]; len(left) > 0 {
			pair[1], targets[s.id] = left[0], left[1:]
		}
		ids, texts = append(ids, s.id), append(texts, pair)
	}
	return ids, texts
}

func (u *xliffUnit) add(x *xmlReader, sides *sideFinder, out *collector) (err error) {
	if u.tags[1] == "" { // it is optional, and can only be the other language
		u.tags[1] = sides.wanted[count(language.Same(u.tags[0], sides.wanted[0]))]
	}
	ids, texts := u.segments()
	for i := 0; i < len(ids) && err == nil; i++ {
		if reason := u.reasonToSkip(ids[i], texts[i]); reason != "" {
			err = skipUnit(reason, texts[i][:], out)
		} else {
			err = x.addUnit(u.tags[:], texts[i][:], sides, out)
		}
	}
	return err
}

// reasonToSkip says why a segment is no translation that a person stands behind, in whichever way its tool records that.
func (u *xliffUnit) reasonToSkip(id string, texts [2]string) string {
	state := cmp.Or(attribute(u.targetElement, "state"), attribute(u.element, "state"))
	switch {
	case trim(withoutTags(texts[1])) == "", attribute(u.element, "translate") == "no",
		state == "needs-translation", (state == "new" || state == "initial") && texts[0] == texts[1]:
		return Untranslated
	}
	if seg, ok := u.trados[strings.ReplaceAll(id, "_x0020_", " ")]; ok { // a segment that was split is "3 a"
		return tradosReason(seg)
	}
	if status := attribute(u.element, "status"); status != "" && hasAttributeOf(u.element, "MQXliff") {
		return memoQReason(status, attribute(u.element, "percent"))
	}
	if confirmed := attribute(u.element, "confirmed"); confirmed == "0" || confirmed == "false" { // Phrase
		return unconfirmed(attribute(u.element, "trans-origin"), false)
	}
	qualifier := cmp.Or(attribute(u.targetElement, "state-qualifier"), attribute(u.element, "subState"))
	return standardReason(state, qualifier, attribute(u.element, "approved") == "yes")
}
