// Package chars looks at the ends of a text.
package chars

import "unicode/utf8"

// First returns the first character, or U+FFFD if there is none.
func First(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

// Last returns the last character, or U+FFFD if there is none.
func Last(text string) rune {
	r, _ := utf8.DecodeLastRuneInString(text)
	return r
}
