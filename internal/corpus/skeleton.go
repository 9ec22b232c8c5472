package corpus

import (
	"cmp"
	"html"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var (
	// bareTag is what a translation memory's inline code is read as. Tokenisers put spaces in it.
	bareTag = regexp.MustCompile(`< ?/? ?[A-Za-z]\w* ?/? ?>`)
	// treebankBracket is how the Penn Treebank's tokeniser writes a bracket.
	treebankBracket = regexp.MustCompile(`(?i)-[lr][rsc]b-`)
)

// skeleton returns what a sentence has in common with its tokenised, escaped or lower-cased copies: its letters and
// digits, in one case and one form. A text that has none is its own skeleton.
func skeleton(text string) string {
	plain := html.UnescapeString(html.UnescapeString(text)) // Moses escapes what was escaped already
	if strings.Contains(plain, "<") {
		plain = bareTag.ReplaceAllString(plain, "")
	}
	if strings.Contains(plain, "B-") || strings.Contains(plain, "b-") {
		plain = treebankBracket.ReplaceAllString(plain, "")
	}
	return cmp.Or(strings.Map(func(r rune) rune {
		const dotAbove = '\u0307' // which lower-casing leaves of İ
		if r == dotAbove || !unicode.IsLetter(r) && !unicode.IsNumber(r) && (r <= unicode.MaxASCII || !unicode.IsMark(r)) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFKC.String(plain)), text)
}
