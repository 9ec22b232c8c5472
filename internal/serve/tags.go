package serve

import (
	"slices"

	"chorus/internal/nmt/translator"
)

// codesOf returns the targets that /languages lists for a model's tags: the codes that choose each, or else its name.
func codesOf(tags translator.Tags) (codes []string) {
	for _, tag := range tags {
		name := translator.TagName(tag)
		own := slices.DeleteFunc(spellings(name), func(code string) bool { return tags.Find(code) != tag })
		if len(own) == 0 {
			own = []string{name}
		}
		codes = append(codes, own...)
	}
	slices.Sort(codes)
	return codes
}
