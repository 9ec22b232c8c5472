package serve

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	bcp47 "golang.org/x/text/language"

	"chorus/internal/corpus/vocab"
)

var targetTag = regexp.MustCompile(`^>>[^<>\s]+<<`)

// Tags are the marks, such as >>fra<<, with which a line chooses an imported model's target language.
// The zero value is for a vocabulary that reads such marks as text.
type Tags struct {
	all    []string
	byCode map[string]string // in the form of codeKey
	codes  []string          // for /languages
}

// TagsOf returns the tags of a source vocabulary.
func TagsOf(source *vocab.Vocabulary) Tags {
	if source.Lossless() {
		return Tags{}
	}
	var all []string
	for id := range int32(source.Size()) {
		if piece := source.Piece(id); source.Tag(piece) == piece && targetTag.MatchString(piece) {
			all = append(all, piece)
		}
	}
	return newTags(all)
}

func newTags(all []string) Tags {
	t := Tags{all: slices.Sorted(slices.Values(all)), byCode: map[string]string{}}
	for _, tag := range t.all {
		t.byCode[codeKey(tagName(tag))] = tag
	}
	byClaim := func(a, b string) int { return claim(a) - claim(b) }
	for _, tag := range slices.SortedStableFunc(slices.Values(t.all), byClaim) {
		before := len(t.codes)
		for _, code := range spellings(tagName(tag)) {
			if cmp.Or(t.byCode[codeKey(code)], tag) == tag {
				t.byCode[codeKey(code)], t.codes = tag, append(t.codes, code)
			}
		}
		if len(t.codes) == before {
			t.codes = append(t.codes, tagName(tag))
		}
	}
	slices.Sort(t.codes)
	return t
}

func tagName(tag string) string { return strings.Trim(tag, "<>") }

func codeKey(code string) string { return strings.ToLower(strings.ReplaceAll(code, "_", "-")) }

// claim is lowest for the tag that should have a shared short code: cmn_Hans before cmn, and spa before es_AR.
func claim(tag string) int {
	switch _, script, region := bcp47.All.Make(tagName(tag)).Raw(); {
	case region != bcp47.Region{}:
		return 2
	case script == bcp47.Script{}:
		return 1
	}
	return 0
}

// find returns the tag for a target, or "".
func (t Tags) find(target string) string {
	tag := t.byCode[codeKey(target)]
	for _, code := range slices.Backward(spellings(target)) {
		tag = cmp.Or(tag, t.byCode[codeKey(code)])
	}
	return tag
}

// check refuses a tag that the model would read as <unk>.
func (t Tags) check(written string) error {
	if _, found := slices.BinarySearch(t.all, written); found || t.byCode == nil {
		return nil
	}
	if len(t.all) == 0 {
		return invalidf("a line begins with %.40q, but this model has no tags: remove it", written)
	}
	if meant := t.find(tagName(written)); meant != "" {
		return invalidf("%.40q is not a tag of this model's: write %s", written, meant)
	}
	return invalidf("%.40q is not a tag of this model's, which has %s", written, some(t.all))
}

func some(names []string) string {
	const most = 8
	if len(names) > most {
		return strings.Join(names[:most], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
