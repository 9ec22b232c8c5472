package document

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// ligatures are the glyphs that stand for several letters in the tests, and their letters.
var ligatures = map[rune]string{'\ufefb': "لا", '\ufc42': "لم"}

// seenPDF sets lines of glyphs from the left, as they are seen, in a font with a width of half an em. Lines end at the
// right margin if flushRight is set. A bar in a line moves on to a new text object.
func seenPDF(fontName string, flushRight bool, lines ...string) string {
	var glyphs []rune
	var content, names strings.Builder
	for n, line := range lines {
		x := 50
		if flushRight {
			x = 550 - 5*len([]rune(strings.ReplaceAll(line, "|", "")))
		}
		for piece := range strings.SplitSeq(line, "|") {
			fmt.Fprintf(&content, "BT /R 10 Tf %d %d Td <", x, 700-12*n)
			for _, r := range piece {
				if !slices.Contains(glyphs, r) {
					glyphs = append(glyphs, r)
					letters := []rune(ligatures[r])
					if len(letters) == 0 {
						letters = []rune{r}
					}
					fmt.Fprintf(&names, "<%02x> <%s>\n", 64+len(glyphs), strings.Trim(strings.ReplaceAll(fmt.Sprintf("%04x", letters), " ", ""), "[]"))
				}
				fmt.Fprintf(&content, "%02x", 65+slices.Index(glyphs, r))
				x += 5
			}
			content.WriteString("> Tj ET\n")
		}
	}
	font := fmt.Sprintf("<</Type/Font/Subtype/Type1/BaseFont/%s/FirstChar 65/LastChar 126/Widths[%s]/ToUnicode 4 0 R/FontDescriptor<</Flags 32>>>>", fontName, strings.Repeat("500 ", 62))
	form := stream("/Subtype/Form/BBox[0 0 600 800]/Resources<</Font<</R "+font+">>>>", content.String())
	return pdfFile("", []string{form, stream("", fmt.Sprintf("begincmap %d beginbfchar\n%sendbfchar endcmap", len(glyphs), &names))}, "/X Do")
}

// mirror writes right-to-left text in the order in which it is seen.
func mirror(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return string(runes)
}

// The text is model-written.
func TestRightToLeftPDF(t *testing.T) {
	hebrew := []string{
		mirror(" מטר) נבנה בשנה שעברה") + "250" + mirror("הנמל מתרוקן פעמיים ביום, והמזח החדש (באורך "),
		"." + "12.5%" + mirror(" העלתה את המחיר ב-") + "|Blue Sea (UK) 2|" + mirror("וחברת "),
		"",
		mirror("הם אמרו “די”?"),
	}
	expect(t, "he.pdf", seenPDF("Serif", true, hebrew...), "",
		"הנמל מתרוקן פעמיים ביום, והמזח החדש (באורך 250 מטר) נבנה בשנה שעברה וחברת Blue Sea (UK) 2 העלתה את המחיר ב-12.5%.", "הם אמרו “די”?")

	// These brackets are named by their look, and those above by their meaning.
	arabic := mirror(" قاربا، و\ufc42 يكن ذلك »س\ufefbما«.") + "٤٠" + mirror(" وصل ") + "%12.5" + mirror("بعد زيادة ")
	expect(t, "ar.pdf", seenPDF("Serif", true, arabic), "", "بعد زيادة 12.5% وصل ٤٠ قاربا، ولم يكن ذلك «سلاما».")

	quoted := "The sign at the gate says (" + mirror(" אורחים") + "40" + mirror("שלום לכל ") + ") in Hebrew."
	expect(t, "en.pdf", seenPDF("Serif", false, quoted, "", "Nobody reads it."), "", "The sign at the gate says (שלום לכל 40 אורחים) in Hebrew.", "Nobody reads it.")
}

func TestRightToLeftColumnsStartOnTheRight(t *testing.T) {
	right := []string{"המעבורת יוצאת מן המזח הצפוני בשבע", "ועוצרת בשני האיים לפני שהיא חוזרת"}
	left := []string{"הביתה, אלא אם הרוח נושבת מן המערב", "ורב החובל בוחר להפליג דרך המצר."}
	var lines []string
	for i := range right {
		lines = append(lines, mirror(left[i])+strings.Repeat(" ", 10)+mirror(right[i]))
	}
	got, err := shared.Read(t.Context(), write(t, "a.pdf", seenPDF("Serif", true, lines...)), "he", "")
	if want := strings.Join(slices.Concat(right, left), " "); err != nil || strings.Join(got.Paragraphs, " ") != want {
		t.Errorf("got %q, want %q: %v", got.Paragraphs, want, err)
	}
}

func TestMarksFollowTheirLetters(t *testing.T) {
	at := func(text string, origin, left, right, y float64) glyph {
		return glyph{word{text: text, left: left, right: right, y: y, font: font{size: 10}}, origin}
	}
	// The first mark is a glyph of its own. The second is stated with its letter, and PDFium gives those twice.
	row := []glyph{
		at("\u064e", 11, 11, 13, -3), at("ك", 10, 10, 15, 0), at("ب", 0, 0, 5, 0),
		at("ت", 5, 7.5, 10, 0), at("\u064f", 5, 5, 7.5, 0), at("ت", 6, 7, 8, -3), at("\u064f", 6, 6, 7, -3),
	}
	var got string
	for _, g := range readingOrder(attachMarks(withoutEchoes(row)), true) {
		got += g.text
	}
	if want := "ك\u064eت\u064fب"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPDFSymbols(t *testing.T) {
	expect(t, "a.pdf", seenPDF("ABCDEF+SymbolMT", false, "5\uf0b12\uf06d"), "", "5±2µ")
}
