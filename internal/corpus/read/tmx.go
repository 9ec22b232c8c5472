package read

import (
	"cmp"
	"strings"
)

// machineUser is who translation tools say wrote a unit of machine output.
const machineUser = "MT!"

// readTMX reads the translation units below the open element.
func (x *xmlReader) readTMX() {
	for tu := range x.find("tu") {
		x.out.line = x.line()
		var tags, texts []string
		for tuv := range x.unit() {
			if nameOf(tuv) != "tuv" {
				continue
			}
			var text string
			for seg := range x.children() {
				if nameOf(seg) == "seg" {
					text = x.content(nil).text
				}
			}
			tags, texts = append(tags, attribute(tuv, "lang")), append(texts, text) // xml:lang, or lang before TMX 1.3
		}
		if cmp.Or(attribute(tu, "changeid"), attribute(tu, "creationid")) == machineUser {
			x.skipUnit(MachineOutput, texts)
		} else {
			x.addUnit(tags, texts)
		}
	}
}

// addUnit takes the pair from texts in any languages.
func (x *xmlReader) addUnit(tags, texts []string) {
	places, ok, err := x.sides.find(tags)
	if x.fail(err); !ok {
		x.skipUnit(OtherLanguages, texts)
		return
	}
	pair, stripped := settleTags([2]string{texts[places[0]], texts[places[1]]})
	x.out.Stripped += int64(count(stripped && pair[0] != "" && pair[1] != ""))
	x.out.add(pair[0], pair[1])
}

func (x *xmlReader) skipUnit(reason string, texts []string) {
	x.out.skip(reason, unmark.Replace(strings.Join(texts, "\t")))
}
