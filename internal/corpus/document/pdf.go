package document

import (
	"errors"
	"fmt"
	"slices"
	"unicode"
)

// pdfText returns the body of a PDF and then its footnotes, whose order so does not depend on where pages break.
func pdfText(found pdfPages, language string) (Text, error) {
	pages := found.lines
	if err := checkLegible(pages); err != nil {
		return Text{}, err
	}
	size := bodySize(pages)
	dropFurniture(pages, size)
	if err := checkNotScanned(pages); err != nil {
		return Text{}, err
	}
	var unread []int
	for _, i := range found.pictured {
		if len(pages[i]) == 0 {
			unread = append(unread, i+1)
		}
	}
	notes := make([][]line, len(pages))
	var previous []line
	for i := range pages {
		pages[i], notes[i] = splitNotes(dropContents(pages[i], len(pages)), size, previous)
		previous = notes[i]
	}
	var texts []string
	for _, page := range slices.Concat(pages, notes) {
		for _, l := range page {
			texts = append(texts, tidy(l.text))
		}
	}
	words := learnSpelling(texts, language)
	var paragraphs []string
	for _, flow := range [][][]line{pages, notes} {
		for _, lines := range paragraphsOf(flow) {
			paragraphs = appendParagraph(paragraphs, bullet.ReplaceAllString(words.join(lines), ""))
		}
	}
	return Text{paragraphs, unread}, nil
}

func checkLegible(pages [][]line) error {
	total, unknown := 0, 0
	for _, page := range pages {
		for _, l := range page {
			for _, r := range l.text {
				total++
				if unicode.IsControl(r) || unicode.Is(unicode.Co, r) || r == unicode.ReplacementChar {
					unknown++
				}
			}
		}
	}
	if unknown*4 > total {
		return errors.New("its fonts do not say which characters they draw: run it through OCR first")
	}
	return nil
}

// checkNotScanned lets no scan pass for its typed cover page.
func checkNotScanned(pages [][]line) error {
	blank := 0
	for _, page := range pages {
		if len(page) == 0 {
			blank++
		}
	}
	if blank*5 > len(pages)*4 {
		return fmt.Errorf("it looks scanned, with no text on %d of %d pages: run it through OCR first", blank, len(pages))
	}
	return nil
}

func bodySize(pages [][]line) float64 {
	sizes := map[float64]int{}
	for _, page := range pages {
		for _, l := range page {
			sizes[l.size] += len(l.text)
		}
	}
	return commonest(sizes)
}
