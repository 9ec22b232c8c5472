package read

import (
	"encoding/xml"
	"slices"
)

// wmtText is a document in one language: its source or one reference.
type wmtText struct {
	tag      string
	segments []segment
}

// readWMT reads the documents below the open element, in the XML that WMT's test sets have had since 2021.
func (x *xmlReader) readWMT(sides *sideFinder, out *collector) error {
	return x.children(func(doc xml.StartElement) error {
		if nameOf(doc) != "doc" {
			return x.readWMT(sides, out)
		}
		var texts []wmtText
		err := x.unit(func(element xml.StartElement) error {
			if name := nameOf(element); name != "src" && name != "ref" { // a system's output, or supplemental data
				return x.skip()
			}
			text := wmtText{tag: attribute(element, "lang")}
			err := x.readWMTSegments(&text)
			texts = append(texts, text)
			return err
		})
		if err != nil {
			return err
		}
		return x.addWMTDocument(attribute(doc, "id"), texts, sides, out)
	})
}

func (x *xmlReader) readWMTSegments(text *wmtText) error {
	return x.children(func(element xml.StartElement) error {
		if nameOf(element) != "seg" {
			return x.readWMTSegments(text)
		}
		line := x.line()
		found, err := x.content(nil)
		text.segments = append(text.segments, segment{id: attribute(element, "id"), text: withoutTags(found.text), line: line})
		return err
	})
}

// addWMTDocument pairs segments by their ids. Of several references it takes the first.
func (x *xmlReader) addWMTDocument(id string, texts []wmtText, sides *sideFinder, out *collector) error {
	var tags []string
	for _, text := range texts {
		tags = append(tags, text.tag)
	}
	places, ok, err := sides.find(tags)
	if err != nil {
		return x.failed(err)
	}
	for i, text := range texts {
		reason := OtherLanguages
		switch {
		case ok && slices.Contains(places[:], i):
			continue
		case ok && (text.tag == tags[places[0]] || text.tag == tags[places[1]]):
			reason = FurtherReference
		case len(texts) == 1:
			reason = Untranslated
		}
		for _, s := range text.segments {
			out.line = s.line
			if err := out.skip(reason, s.text); err != nil {
				return err
			}
		}
	}
	if !ok {
		return nil
	}
	targets := map[string][]segment{}
	for _, s := range texts[places[1]].segments {
		targets[s.id] = append(targets[s.id], s)
	}
	for _, source := range texts[places[0]].segments {
		var target segment
		if left := targets[source.id]; len(left) > 0 {
			target, targets[source.id] = left[0], left[1:]
		}
		out.line = source.line
		if err := out.addToDocument(source.text, target.text, unbroken(id)); err != nil {
			return err
		}
	}
	for _, s := range texts[places[1]].segments {
		if left := targets[s.id]; len(left) > 0 && err == nil {
			out.line, targets[s.id] = left[0].line, left[1:]
			err = out.add("", left[0].text)
		}
	}
	return err
}
