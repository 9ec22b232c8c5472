package marian

import (
	"fmt"

	"chorus/internal/corpus/language"
	"chorus/internal/corpus/vocab"
)

// languageNotices warns of a side whose name will match no language of the data to train on.
func languageNotices(pair vocab.Pair) (notices []string) {
	for _, side := range []struct{ name, flag, tag string }{{"source", "--from", pair.From}, {"target", "--to", pair.To}} {
		var fault string
		switch {
		case !language.Known(side.tag):
			fault = "no known language tag"
		case !language.IsOne(side.tag):
			fault = "a group of languages"
		default:
			continue
		}
		notices = append(notices, fmt.Sprintf("the %s language %q is %s: to train on files that name their languages, such as TMX, "+
			"import the model again with %s and the tag of yours, such as zh or en", side.name, side.tag, fault, side.flag))
	}
	return notices
}
