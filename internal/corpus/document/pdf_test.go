package document

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestBook(t *testing.T) {
	page := func(n int, head, content string) string {
		return draw(50, 770, 10, head) + content + draw(150, 30, 10, fmt.Sprintf("Harbour Press, page %d", n))
	}
	contents := draw(50, 720, 16, "Contents") + draw(50, 690, 10, "Tides . . . . . . . . 2", "Boats . . . . . . . . 3", "Nets . . . . . . . . 3")
	first := draw(50, 720, 16, "Tides") +
		draw(50, 690, 10, "The well-kept harbour empties twice in a day.") + draw(252, 694, 6, "1") +
		draw(50, 670, 10,
			"Boats that come late must wait outside the har-",
			"bour until the water is back, and even the well-",
			"kept ones among them will then have to lie at") +
		draw(50, 84, 5, "1") + draw(54, 81, 8, "Less so in the summer.")
	second := draw(50, 720, 10, "anchor for some hours.") + draw(50, 700, 10, "\x95 Bring a rope.", "\x95 Bring a lamp.") +
		"BT /F 60 Tf .7 .7 -.7 .7 200 300 Tm (DRAFT) Tj ET\n"
	expect(t, "book.PDF", pdfOf(page(1, "The Harbour", contents), page(2, "The Harbour", first), page(3, "Boats and nets", second)), "",
		"Tides",
		"The well-kept harbour empties twice in a day.",
		"Boats that come late must wait outside the harbour until the water is back, and even the well-kept ones among them "+
			"will then have to lie at anchor for some hours.",
		"Bring a rope.", "Bring a lamp.", "Less so in the summer.")
}

func TestChinesePDF(t *testing.T) {
	content := draw(70, 700, 10, "港口每天两次退潮，晚到的船只") + draw(50, 688, 10, "必须在港外等候，直到潮水回来，才", "能进港，这时天色往往已经很晚了。") +
		draw(70, 664, 10, "夏天的情况要好一些。") + draw(300, 30, 10, "- 1 -")
	expect(t, "a.pdf", pdfOf(content), "", "港口每天两次退潮，晚到的船只必须在港外等候，直到潮水回来，才能进港，这时天色往往已经很晚了。", "夏天的情况要好一些。")
}

func TestTwoColumns(t *testing.T) {
	left := []string{"The ferry leaves the north pier at seven and", "calls at both of the islands before it turns for", "home, unless the wind is from the west and", "the master thinks that it would be wiser to go"}
	right := []string{"round by the sound, which takes about an hour", "longer than the usual way does on a calm day", "in summer."}
	var inTurn string
	for i := range left {
		inTurn += draw(50, 700-12*float64(i), 10, left[i]) + draw(310, 700-12*float64(i), 10, right[min(i, 3):min(i+1, 3)]...)
	}
	byColumn := draw(50, 700, 10, left...) + draw(310, 700, 10, right...)
	for name, content := range map[string]string{"by-column": byColumn, "in-turn": inTurn, "sideways": "0 1 -1 0 750 0 cm " + byColumn} {
		expect(t, name+".pdf", pdfOf(content), "", strings.Join(slices.Concat(left, right), " "))
	}
}

func TestPDFRefusals(t *testing.T) {
	good := pdfOf(draw(50, 700, 10, "Still here."))
	lock := fmt.Sprintf("<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%[1]s)>>", strings.Repeat("x", 32))
	picture := "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n"
	stamped := picture + draw(50, 20, 10, "Made with a scanner")
	for _, c := range [][2]string{
		{pdfFile("/Encrypt 3 0 R/ID[(a)(a)]", []string{lock}, "x"), "encrypted"},
		{pdfOf(picture), "scanned"},
		{pdfOf(stamped, stamped, stamped), "scanned"},
		{good[:60], "damaged"},
		{"<html>Not found</html>", "no PDF"},
		{"", "empty"},
		{pdfOf(make([]string, maxPages+1)...), "over the limit of 20000"},
	} {
		expectRefusal(t, write(t, "a.pdf", c[0]), c[1])
	}
	expect(t, "good.pdf", good, "", "Still here.")
}

func TestScannedPagesAreToldFromBlankOnes(t *testing.T) {
	picture, stamp := "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n", draw(50, 20, 10, "Made with a scanner")
	pdf := pdfOf(draw(50, 700, 10, "Typed."), "", picture, picture+stamp, picture+stamp, picture+draw(50, 600, 10, "A caption."))
	if got, err := shared.Read(t.Context(), write(t, "a.pdf", pdf), "en", ""); err != nil || !slices.Equal(got.PicturePages, []int{3, 4, 5}) {
		t.Errorf("got %v, %v", got, err)
	}
}

// endlessPDF has forms that each draw the next ten times, twelve deep.
func endlessPDF() string {
	var forms []string
	for i := range 12 {
		forms = append(forms, stream(fmt.Sprintf("/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X %d 0 R>>>>", i+4), strings.Repeat("/X Do ", 10)))
	}
	return pdfFile("", append(forms, "null"), "/X Do")
}

func TestEndlessPDFLeavesTheReaderFit(t *testing.T) {
	good := pdfOf(draw(50, 700, 10, "Still here."))
	expect(t, "before.pdf", good, "", "Still here.")
	path := write(t, "endless.pdf", endlessPDF())

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := shared.Read(ctx, path, "en", ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a cancelled read gave %v", err)
	}
	shared.pdf.patience = 100 * time.Millisecond
	expectRefusal(t, path, "takes over the limit")
	shared.pdf.patience = pagePatience
	expect(t, "after.pdf", good, "", "Still here.")
}

// typeset makes seeded paragraphs and sets them ragged, indented and with no gaps, on pages with a running head.
func typeset(seed uint64, pageCount int) (pages [][]line, paragraphs []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	const letter, margin, rows = 5, 60, 40
	var set []line
	for len(set) < (pageCount-1)*rows+2 {
		var words []string
		for range 15 + random.IntN(60) {
			words = append(words, strings.Repeat(string(rune('a'+random.IntN(8))), 2+random.IntN(7)))
		}
		words[0], words[len(words)-1] = "The", "end."
		paragraphs = append(paragraphs, strings.Join(words, " "))
		for indent := 3; len(words) > 0; indent = 0 {
			n := 1
			for n < len(words) && indent+len(strings.Join(words[:n+1], " ")) <= margin {
				n++
			}
			text := strings.Join(words[:n], " ")
			set = append(set, line{text: text, left: float64(indent * letter), right: float64((indent + len(text)) * letter), size: 10, firstWord: float64(len(words[0]) * letter)})
			words = words[n:]
		}
	}
	for body := range slices.Chunk(set, rows) {
		page := []line{{text: fmt.Sprint("A Book ", len(pages)+1), right: 50, y: -30, size: 10}}
		for i, l := range body {
			l.y = float64(12 * i)
			page = append(page, l)
		}
		pages = append(pages, page)
	}
	return pages, paragraphs
}

func TestTypesetParagraphsComeBack(t *testing.T) {
	for seed := range uint64(50) {
		pages, want := typeset(seed, 6)
		if got, err := pdfText(pdfPages{lines: pages}, "en"); err != nil || !slices.Equal(got.Paragraphs, want) {
			t.Fatalf("seed %d: %v, %d paragraphs, want %d", seed, err, len(got.Paragraphs), len(want))
		}
	}
}

func TestNoteMarksOnTheBaseline(t *testing.T) {
	row := func(y, size float64, text string) line { return line{text: text, right: 300, y: y, size: size} }
	page := []line{row(0, 10, "Pier 1 is shut. 1 So is pier 2.⁴"), row(90, 8, "1Until May."), row(100, 8, "⁴For good.")}
	body, notes := splitNotes(page, 10, nil)
	var got []string
	for _, l := range slices.Concat(body, notes) {
		got = append(got, tidy(l.text))
	}
	if want := []string{"Pier 1 is shut. So is pier 2.", "Until May.", "For good."}; len(notes) != 2 || !slices.Equal(got, want) {
		t.Errorf("got %q with %d notes, want %q", got, len(notes), want)
	}
}

func TestContentsWithoutDots(t *testing.T) {
	table := func(numbers ...int) (page []line) {
		for i, n := range numbers {
			y := float64(12 * i)
			page = append(page, line{text: "Entry", right: 30, y: y, size: 10}, line{text: fmt.Sprint(n), left: 300, right: 310, y: y, size: 10})
		}
		return page
	}
	if left := dropContents(table(1, 4, 4, 9, 20), 30); len(left) != 0 {
		t.Errorf("%d lines of the contents are left", len(left))
	}
	if left := dropContents(table(9, 4, 12, 3, 20), 30); len(left) != 10 {
		t.Errorf("%d of a table's 10 cells are left", len(left))
	}
}

func BenchmarkPDF(b *testing.B) {
	for _, count := range []int{200, 2000} {
		pages, want := typeset(1, count)
		var contents []string
		for _, page := range pages {
			var content strings.Builder
			for _, l := range page {
				content.WriteString(draw(50+l.left, 700-l.y, l.size, l.text))
			}
			contents = append(contents, content.String())
		}
		path := write(b, "book.pdf", pdfOf(contents...))
		shared.pdf.once.Do(shared.pdf.start)
		b.Run(fmt.Sprint(count, "-pages"), func(b *testing.B) {
			for b.Loop() {
				if got, err := shared.Read(b.Context(), path, "en", ""); err != nil || len(got.Paragraphs) < len(want)*9/10 {
					b.Fatal(err, len(got.Paragraphs), len(want))
				}
			}
		})
	}
}
