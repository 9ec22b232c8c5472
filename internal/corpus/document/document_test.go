package document

import (
	"archive/zip"
	"bytes"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

const (
	sampleHTML = `<html><head><title>Skip</title><script src="a.js"/><style>p{}</style></head><body>
		<nav>Home</nav><div class="top navbar">Menu</div><p hidden>Hidden</p><script>skip()</script>
		<h1>Tides &amp; <i>boats</i></h1><p>One
		line<a href="#n"><sup>[1]</sup></a> of 10<sup>3</sup>.<p>港口每天
		两次<ruby>退<rt>tuì</rt></ruby>潮。<ul><li>Outer<ul><li>Inner</ul></ul>
		<table><tr><td>Left<td>Right</table>Half<br>a line.<br>Next<br><br>Last<pre>a
  b

c</pre><footer>Imprint</footer>`

	sampleWord = `<w:document xmlns:w="w" xmlns:mc="mc"><w:body>
		<w:p><w:pPr><w:pStyle w:val="TOC1"/></w:pPr><w:r><w:t>Tides 1</w:t></w:r></w:p>
		<w:p><w:r><w:t>Har</w:t></w:r><w:ins><w:r><w:t>bour</w:t><w:tab/></w:r></w:ins><w:del><w:r><w:delText>old</w:delText></w:r></w:del>
			<w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom><w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>
			<w:r><w:instrText>REF x</w:instrText></w:r><mc:AlternateContent><mc:Choice><w:p><w:r><w:t>Box</w:t></w:r></w:p></mc:Choice>
			<mc:Fallback><w:p><w:r><w:t>Box</w:t></w:r></w:p></mc:Fallback></mc:AlternateContent>
			<w:r><w:t>sea</w:t><w:noBreakHyphen/><w:t>wall</w:t></w:r></w:p>
		<w:tbl><w:tr><w:tc><w:p><w:r><w:t>Left</w:t></w:r></w:p></w:tc><w:tc><w:p><w:r><w:t>Right</w:t></w:r></w:p></w:tc></w:tr></w:tbl>
		</w:body></w:document>`

	sampleWrapped = `Tides

Boats that come late must wait outside the har-
bour until the water is back in the harbour, and
then they go in.
- Bring a rope that is long enough to reach the
  top of the wall.
- Bring a lamp.

港口每天两次退潮，晚到的船只必须在港外等候，直到
潮水回来。
`
)

func TestHTML(t *testing.T) {
	expect(t, "a.html", sampleHTML, "", "Tides & boats", "One line of 10³.", "港口每天两次退潮。", "Outer", "Inner",
		"Left", "Right", "Half a line.", "Next", "Last", "a b", "c")
}

func TestDOCX(t *testing.T) {
	file := zipOf(t, "_rels/.rels", `<Relationships><Relationship Type="x/officeDocument" Target="/word/document2.xml"/></Relationships>`,
		"word/document2.xml", sampleWord, "word/footnotes.xml", `<footnotes><p><r><separator/></r></p><p><r><t> A note.</t></r></p></footnotes>`)
	expect(t, "a.docx", file, "", "Harbour sea-wall", "Box", "Left", "Right", "A note.")
}

func TestDOCXSymbols(t *testing.T) {
	sym := func(font, code string) string { return `<r><sym font="` + font + `" char="` + code + `"/></r>` }
	text := func(font, text string) string {
		return `<r><rPr><rFonts ascii="` + font + `" hAnsi="` + font + `"/></rPr><t>` + text + `</t></r>`
	}
	paragraphs := []string{
		text("Arial", "5 ") + sym("Symbol", "F06D") + "<r><t>g</t></r>",
		sym("Symbol", "00A3") + sym("Symbol", "F0B1") + sym("Symbol", "F0B0") + sym("Symbol", "F057") + sym("Symbol", "F0F2") + sym("Arial", "2030"),
		text("Symbol", "a\uf062") + "<r><t> and ab</t></r>",
		sym("Wingdings", "F0E0") + text("Wingdings", "J") + sym("Wingdings 2", "0041"),
		`<r><AlternateContent><Choice><symEx font="Segoe UI Emoji" char="1F60A"/></Choice><Fallback><t>😊</t></Fallback></AlternateContent></r>`,
		`<r><rPr><vanish/></rPr><sym font="Symbol" char="F06D"/></r><del>` + sym("Symbol", "F06D") + "</del><r><t>g</t></r>",
	}
	file := zipOf(t, "word/document.xml", "<body><p>"+strings.Join(paragraphs, "</p><p>")+"</p></body>")
	expect(t, "a.docx", file, "", "5 µg", "≤±°Ω∫‰", "αβ and ab", "→☺\uf041", "😊", "g")
}

func TestAnExponentDoesNotJoinItsNumber(t *testing.T) {
	const want = "Add 10³ cells to 10⁻¹² litres."
	expect(t, "a.html", "Add 10<sup>3</sup> cells to 10<sup>-12</sup> litres.", "", want)
	raised := func(text string) string { return `<r><rPr><vertAlign val="superscript"/></rPr><t>` + text + "</t></r>" }
	body := "<p><r><t>Add 10</t></r>" + raised("3") + "<r><t> cells to 10</t></r>" + raised("−") + raised("12") + "<r><t> litres.</t></r></p>"
	expect(t, "a.docx", zipOf(t, "word/document.xml", body), "", want)
	page := "BT /F 10 Tf 50 700 Td (Add 10) Tj /F 6 Tf 4 Ts (3) Tj /F 10 Tf 0 Ts ( cells to 10) Tj /F 6 Tf 4 Ts (-12) Tj /F 10 Tf 0 Ts ( litres.) Tj ET"
	expect(t, "a.pdf", pdfOf(page), "", want)
}

func TestText(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		expect(t, "a.txt", strings.ReplaceAll(sampleWrapped, "\n", end), "", "Tides",
			"Boats that come late must wait outside the harbour until the water is back in the harbour, and then they go in.",
			"Bring a rope that is long enough to reach the top of the wall.", "Bring a lamp.", "港口每天两次退潮，晚到的船只必须在港外等候，直到潮水回来。")
	}
	lines := []string{"Tides", "The harbour empties twice in a day, or so.", "Boats that come late must wait outside it.", "They go in later."}
	expect(t, "a.en", strings.Join(lines, "\n"), "", lines...)
	expect(t, "colour.txt", "\x1b[32mTides\x1b[0m", "", "Tides")
}

func TestEncodings(t *testing.T) {
	const text = "港口每天两次退潮。"
	gb, _ := simplifiedchinese.GB18030.NewEncoder().String(text)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	expect(t, "bom.txt", "\ufeff"+text, "", text)
	expect(t, "wide.txt", wide, "gb18030", text)
	expect(t, "named.txt", gb, "GB18030", text)
	expect(t, "other-side.txt", text, "gb18030", text)
	expect(t, "declared.html", `<meta http-equiv="Content-Type" content="text/html; charset=gb2312">`+gb, "big5", text)
	expect(t, "converted.html", `<meta charset="gb2312">`+text, "", text)
	expectRefusal(t, write(t, "a.txt", "ok\n"+gb), "line 2 is not UTF-8")
	expectRefusal(t, write(t, "a.html", gb), "--encoding")
}

func TestTidy(t *testing.T) {
	if got, want := tidy(" ﬁne\u00a0 of\u00adﬃce ⼈⺠\uf900，（e\u0301）²\n"), "fine offfice 人民\u8c48，（é）²"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHyphens(t *testing.T) {
	words := learnSpelling([]string{"an e-mail to co-owners of the harbour by the sea, near the wall"}, "en-GB")
	for lines, want := range map[string]string{
		"har-|bour": "harbour", "co-|owners": "co-owners", "sea-|wall": "sea-wall", "un-|heard": "unheard", "non-|English": "non-English",
		"1990-|1995": "1990-1995", "pre-|and post-war": "pre- and post-war", "this -|that": "this - that", "/usr/|share": "/usr/share",
		"港口|退潮": "港口退潮", "使用|Debian": "使用 Debian", "结束。|Debian": "结束。Debian", "항구|배": "항구 배",
	} {
		if got := words.join(strings.Split(lines, "|")); got != want {
			t.Errorf("%s gave %q, want %q", lines, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	if _, err := archive.CreateRaw(&zip.FileHeader{Name: "word/document.xml", UncompressedSize64: maxPartBytes + 1}); err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"a.docx", compoundFile + "rest", "encrypted"},
		{"a.docx", "plain words", "damaged"},
		{"a.docx", zipOf(t, "other.xml", "<a/>"), "no DOCX"},
		{"a.docx", zipOf(t, "word/document.xml", sampleWord[:200]), "damaged"},
		{"a.docx", zipOf(t, "word/document.xml", strings.Repeat("<p>", maxDepth+1)), "nested"},
		{"a.docx", bomb.String(), "limit of 256 MiB"},
		{"a.html", strings.Repeat("<div>", maxDepth+1), "nested"},
		{"a.html", "<script>all()</script>", "no text"},
		{"a.txt", "a\x00b\x00", "NUL"},
	} {
		expectRefusal(t, write(t, c[0], c[1]), c[2])
	}
	large := write(t, "large.html", "")
	if err := os.Truncate(large, maxTextBytes+1); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, large, "limit of 64 MiB")
}
