package document

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func checkParagraphs(t *testing.T, paragraphs []string) {
	for _, p := range paragraphs {
		if p == "" || p != strings.TrimSpace(p) || strings.ContainsAny(p, "\t\r\n") || !utf8.ValidString(p) {
			t.Errorf("%q is not one clean line", p)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(sampleWrapped)
	f.Fuzz(func(t *testing.T, text string) { checkParagraphs(t, textParagraphs(text, "en")) })
}

func FuzzHTML(f *testing.F) {
	f.Add([]byte(sampleHTML))
	f.Fuzz(func(t *testing.T, data []byte) {
		paragraphs, _ := htmlParagraphs(data, "gb18030")
		checkParagraphs(t, paragraphs)
	})
}

func FuzzDOCX(f *testing.F) {
	f.Add(sampleWord)
	f.Fuzz(func(t *testing.T, body string) {
		file := zipOf(t, "word/document.xml", body)
		paragraphs, _ := docxParagraphs(strings.NewReader(file), int64(len(file)))
		checkParagraphs(t, paragraphs)
	})
}

// FuzzLayout feeds words at any place and size to all that comes after PDFium. Four bytes place each word.
func FuzzLayout(f *testing.F) {
	f.Add("Head The har- bour. 1 • 港口 ² note ..... 3", []byte("\x00\x00\x28\x0a\x00\x20\x28\x0a\x10\x20\x28\x0a\x00\x24\x28\x0a\x00\xf0\x18\x8a"))
	f.Fuzz(func(t *testing.T, text string, places []byte) {
		texts := strings.Fields(strings.ToValidUTF8(text, ""))
		var pages [][]line
		var words []word
		for i := 0; i+4 <= len(places) && len(texts) > 0; i += 4 {
			x, y, size, flags := float64(places[i])*2, float64(places[i+1])*3, float64(places[i+2])/4, places[i+3]
			words = append(words, word{texts[i/4%len(texts)], flags&2 > 0, x, x + float64(flags&31)*8, y, font{size: size, mono: flags&32 > 0}})
			if flags >= 128 {
				pages, words = append(pages, linesOf(words)), nil
			}
		}
		got, _ := pdfText(pdfPages{lines: append(pages, linesOf(words))}, "en")
		checkParagraphs(t, got.Paragraphs)
	})
}
