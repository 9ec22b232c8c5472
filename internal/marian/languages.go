package marian

import (
	"fmt"
	"slices"
	"strings"

	"chorus/internal/corpus/language"
	"chorus/internal/corpus/vocab"
)

// languageGroups has mul and the codes of ISO 639-5, by which OPUS-MT names its multilingual models.
var languageGroups = strings.Fields(`mul
	aav afa alg alv apa aqa aql art ath auf aus awd azc bad bai bat ber bih bnt btk cai cau cba ccn ccs cdc cdd cel cmc
	cpe cpf cpp crp csu cus day dmn dra egx esx euq fiu fox gem gme gmq gmw grk hmx hok hyx iir ijo inc ine ira iro itc
	jpx kar kdo khi kro map mkh mno mun myn nah nai ngf nic nub omq omv oto paa phi plf poz pqe pqw pra qwe roa sai sal
	sdv sem sgn sio sit sla smi son sqj ssa syd tai tbq trk tup tut tuw urj wak wen xgn xnd ypk zhx zle zls zlw znd`)

// languageNotices warns of a side whose name will match no language of the data to train on.
func languageNotices(pair vocab.Pair) (notices []string) {
	for _, side := range []struct{ name, flag, tag string }{{"source", "--from", pair.From}, {"target", "--to", pair.To}} {
		var fault string
		switch {
		case slices.Contains(languageGroups, strings.ToLower(side.tag)):
			fault = "a group of languages"
		case !language.Known(side.tag):
			fault = "no known language tag"
		default:
			continue
		}
		notices = append(notices, fmt.Sprintf("the %s language %q is %s: to train on files that name their languages, such as TMX, "+
			"import the model again with %s and the tag of yours, such as zh or en", side.name, side.tag, fault, side.flag))
	}
	return notices
}
