package read

import (
	"slices"
)

// readWMT reads the documents below the open element, in the XML that WMT's test sets have had since 2021.
func (x *xmlReader) readWMT() {
	for doc := range x.find("doc") {
		var tags []string
		var texts [][]segment
		for element := range x.unit() {
			if name := nameOf(element); name != "src" && name != "ref" { // a system's output, or supplemental data
				continue
			}
			var text []segment
			for seg := range x.find("seg") {
				line := x.line()
				text = append(text, segment{id: attribute(seg, "id"), text: withoutTags(x.content(nil).text), line: line})
			}
			tags, texts = append(tags, attribute(element, "lang")), append(texts, text)
		}
		x.addWMTDocument(unbroken(attribute(doc, "id")), tags, texts)
	}
}

// addWMTDocument takes a document's source and references, with their languages. Of several references it uses the first.
func (x *xmlReader) addWMTDocument(id string, tags []string, texts [][]segment) {
	places, ok, err := x.sides.find(tags)
	x.fail(err)
	for i, text := range texts {
		reason := OtherLanguages
		switch {
		case ok && slices.Contains(places[:], i):
			continue
		case ok && (tags[i] == tags[places[0]] || tags[i] == tags[places[1]]):
			reason = FurtherReference
		case len(texts) == 1:
			reason = Untranslated
		}
		for _, s := range text {
			x.out.line = s.line
			x.out.skip(reason, s.text)
		}
	}
	if !ok {
		return
	}
	targets := segmentsByID(texts[places[1]])
	for _, source := range texts[places[0]] {
		x.out.line = source.line
		x.out.addToDocument(source.text, targets.take(source.id).text, id)
	}
	for _, s := range texts[places[1]] {
		if left := targets.take(s.id); left.line > 0 {
			x.out.line = left.line
			x.out.add("", left.text)
		}
	}
}

// byID hands out segments by their ids. An id is optional, so those that share one come in their order.
type byID map[string][]segment

func segmentsByID(segments []segment) byID {
	index := byID{}
	for _, s := range segments {
		index[s.id] = append(index[s.id], s)
	}
	return index
}

// take returns an empty segment if none is left.
func (b byID) take(id string) (s segment) {
	if left := b[id]; len(left) > 0 {
		s, b[id] = left[0], left[1:]
	}
	return s
}
