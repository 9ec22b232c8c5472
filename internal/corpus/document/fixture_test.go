package document

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shared spares each test the compilation of PDFium.
var shared = NewReader()

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expect(t *testing.T, name, content, encoding string, want ...string) {
	t.Helper()
	got, err := shared.Read(t.Context(), write(t, name, content), "en", encoding)
	if err != nil || !slices.Equal(got.Paragraphs, want) {
		t.Errorf("%s gave %v and\n%q\nwant\n%q", name, err, got.Paragraphs, want)
	}
}

func expectRefusal(t *testing.T, path, cause string) {
	t.Helper()
	_, err := shared.Read(t.Context(), path, "en", "")
	if err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(strings.TrimPrefix(err.Error(), path), cause) {
		t.Errorf("got %v, want the file's name and %q", err, cause)
	}
}

// pdfFile makes a PDF with a page for each content stream. The extra objects start at 3, which pages can draw as /X.
func pdfFile(trailer string, extra []string, contents ...string) string {
	objects := append([]string{"<</Type/Catalog/Pages 2 0 R>>", ""}, extra...)
	var kids strings.Builder
	for _, content := range contents {
		objects = append(objects, stream("", content), fmt.Sprintf(`<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents %d 0 R
			/Resources<</XObject<</X 3 0 R>>/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>
			/C<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType0
			/BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>>>>>>>`, len(objects)+1))
		fmt.Fprintf(&kids, "%d 0 R ", len(objects))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(contents), &kids)
	var file, table strings.Builder
	file.WriteString("%PDF-1.4\n")
	for i, object := range objects {
		fmt.Fprintf(&table, "%010d 00000 n \n", file.Len())
		fmt.Fprintf(&file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n0000000000 65535 f \n%strailer\n<</Root 1 0 R/Size %[2]d%[4]s>>\nstartxref\n%d\n%%%%EOF\n",
		&file, len(objects)+1, &table, trailer, file.Len())
}

func pdfOf(contents ...string) string { return pdfFile("", nil, contents...) }

func stream(dictionary, content string) string {
	return fmt.Sprintf("<<%s/Length %d>>\nstream\n%s\nendstream", dictionary, len(content), content)
}

// draw sets lines under each other, at size 1 and scaled, as many programs do.
func draw(x, y, size float64, lines ...string) string {
	var out strings.Builder
	for i, text := range lines {
		font, operand := "F", "("+text+")"
		if strings.ContainsFunc(text, unspaced) {
			font, operand = "C", "<"+strings.NewReplacer(" ", "", "[", "", "]", "").Replace(fmt.Sprintf("%04x", []rune(text)))+">"
		}
		fmt.Fprintf(&out, "BT /%s 1 Tf %g 0 0 %[2]g %g %g Tm %s Tj ET\n", font, size, x, y-1.2*size*float64(i), operand)
	}
	return out.String()
}

// zipOf takes names and contents in turn.
func zipOf(t testing.TB, parts ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for pair := range slices.Chunk(parts, 2) {
		w, err := archive.Create(pair[0])
		if err == nil {
			_, err = w.Write([]byte(pair[1]))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
