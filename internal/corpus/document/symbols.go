package document

import "strings"

// A symbol font draws its own signs for the codes 0x20 to 0xff. A file gives those as they are, or from symbolBase on.
const symbolBase = 0xf000

// The characters of Adobe's Symbol encoding, from 0x20 and from 0xa0.
var (
	lowSymbols  = []rune(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼")
	highSymbols = []rune("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\ufffd⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭")
)

// wingdings has the signs that Word's autocorrection, lists and forms put into text.
var wingdings = map[rune]rune{
	0x28: '☎', 0x2a: '✉', 0x4a: '☺', 0x4b: '😐', 0x4c: '☹', 0x6c: '●', 0x6e: '■', 0x6f: '□', 0xa7: '▪', 0xa8: '☐', 0xd8: '➢',
	0xdf: '←', 0xe0: '→', 0xe1: '↑', 0xe2: '↓', 0xe7: '←', 0xe8: '→', 0xf3: '⇔', 0xfb: '✗', 0xfc: '✓', 0xfd: '☒', 0xfe: '☑',
}

func isSymbolCode(r rune) bool { return r&^0xff == symbolBase }

// symbolOf returns the character that a font draws for r. A sign that is not known keeps its private code.
func symbolOf(font string, r rune) rune {
	code := r &^ symbolBase
	if r > 0xff && !isSymbolCode(r) || code < ' ' {
		return r
	}
	switch font = strings.ToLower(font); {
	case font == "symbol" || font == "symbolmt":
		if int(code-' ') < len(lowSymbols) {
			return lowSymbols[code-' ']
		}
		if code >= 0xa0 && int(code-0xa0) < len(highSymbols) {
			return highSymbols[code-0xa0]
		}
	case (font == "wingdings" || font == "wingdings-regular") && wingdings[code] != 0:
		return wingdings[code]
	case code != ' ' && (strings.HasPrefix(font, "wingdings") || font == "webdings"):
		return symbolBase | code
	}
	return r
}

var superscripts = strings.NewReplacer("0", "⁰", "1", "¹", "2", "²", "3", "³", "4", "⁴", "5", "⁵", "6", "⁶", "7", "⁷", "8", "⁸", "9", "⁹",
	"+", "⁺", "-", "⁻", "−", "⁻", "–", "⁻")

// raisedAfter returns raised text as it must be written after a character: 10³ is not 103.
func raisedAfter(before rune, text string) string {
	if !strings.ContainsRune("0123456789⁺⁻"+raisedDigits, before) || strings.Trim(text, "0123456789+-−–") != "" {
		return text
	}
	return superscripts.Replace(text)
}
