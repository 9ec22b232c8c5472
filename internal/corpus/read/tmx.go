package read

import (
	"cmp"
	"encoding/xml"
	"strings"
)

// machineUser is who translation tools say wrote a unit of machine output.
const machineUser = "MT!"

// readTMX reads the translation units below the open element.
func (x *xmlReader) readTMX(sides *sideFinder, out *collector) error {
	return x.children(func(element xml.StartElement) error {
		if nameOf(element) != "tu" {
			return x.readTMX(sides, out)
		}
		out.line = x.line()
		var tags, texts []string
		err := x.unit(func(tuv xml.StartElement) error {
			if nameOf(tuv) != "tuv" {
				return x.skip()
			}
			tags, texts = append(tags, attribute(tuv, "lang")), append(texts, "") // xml:lang, or lang before TMX 1.3
			return x.children(func(seg xml.StartElement) error {
				if nameOf(seg) != "seg" {
					return x.skip()
				}
				found, err := x.content(nil)
				texts[len(texts)-1] = found.text
				return err
			})
		})
		if err != nil {
			return err
		}
		if cmp.Or(attribute(element, "changeid"), attribute(element, "creationid")) == machineUser {
			return skipUnit(MachineOutput, texts, out)
		}
		return x.addUnit(tags, texts, sides, out)
	})
}

// addUnit takes the pair from texts in any languages.
func (x *xmlReader) addUnit(tags, texts []string, sides *sideFinder, out *collector) error {
	places, ok, err := sides.find(tags)
	switch {
	case err != nil:
		return x.failed(err)
	case !ok:
		return skipUnit(OtherLanguages, texts, out)
	}
	pair, stripped := settleTags([2]string{texts[places[0]], texts[places[1]]})
	out.Stripped += int64(count(stripped && pair[0] != "" && pair[1] != ""))
	return out.add(pair[0], pair[1])
}

func skipUnit(reason string, texts []string, out *collector) error {
	return out.skip(reason, unmark.Replace(strings.Join(texts, "\t")))
}
