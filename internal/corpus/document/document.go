// Package document turns PDF, HTML, DOCX and plain-text files into paragraphs.
package document

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The limits that docs/reference/documents.md states.
const (
	maxFileBytes = 1 << 30   // of a PDF or DOCX file, pictures included
	maxTextBytes = 64 << 20  // of an HTML or text file, and of the text in a PDF
	maxPartBytes = 256 << 20 // of the XML in a DOCX part, once decompressed
	maxDepth     = 512       // of XML elements; x/net/html has the same limit
)

type format int

const (
	formatPDF format = iota + 1
	formatHTML
	formatDOCX
	formatText
)

var formats = map[string]format{
	".pdf": formatPDF, ".docx": formatDOCX,
	".html": formatHTML, ".htm": formatHTML, ".xhtml": formatHTML,
	".txt": formatText, ".text": formatText,
}

var maxBytes = map[format]int64{formatPDF: maxFileBytes, formatDOCX: maxFileBytes, formatHTML: maxTextBytes, formatText: maxTextBytes}

func formatOf(path string) format { return formats[strings.ToLower(filepath.Ext(path))] }

// Supported reports whether path ends as the name of a document does.
func Supported(path string) bool { return formatOf(path) != 0 }

// Reader reads documents, and is safe for concurrent use.
type Reader struct{ pdf engine }

// NewReader returns a reader that starts PDFium when the first PDF comes.
func NewReader() *Reader { return &Reader{pdf: engine{patience: pagePatience}} }

// Close stops PDFium. No Read may be under way.
func (r *Reader) Close() error { return r.pdf.close() }

// Text is what a document gives.
type Text struct {
	Paragraphs []string // each on one line
	// PicturePages are the pages of a PDF, from 1, that have a picture and gave no text, as a scanned page does.
	PicturePages []int
}

// Read returns the text of a document. A file whose name gives no format is plain text.
// language is the document's tag. encoding, which may be empty, is for text and HTML that are not Unicode and declare none.
// An error names the file, and leaves the reader fit for the next one.
func (r *Reader) Read(ctx context.Context, path, language, encoding string) (Text, error) {
	text, err := r.read(ctx, path, language, encoding)
	if ctx.Err() != nil {
		return Text{}, ctx.Err()
	}
	if err == nil && len(text.Paragraphs) == 0 {
		err = errors.New("it holds no text")
	}
	if err != nil {
		if pathError := (*os.PathError)(nil); errors.As(err, &pathError) {
			err = pathError.Err
		}
		return Text{}, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func (r *Reader) read(ctx context.Context, path, language, encoding string) (Text, error) {
	file, err := os.Open(path)
	if err != nil {
		return Text{}, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return Text{}, err
	}
	kind := formatOf(path)
	if kind == 0 {
		kind = formatText
	}
	switch {
	case info.Size() > maxBytes[kind]:
		return Text{}, tooLarge("it", maxBytes[kind])
	case info.Size() == 0 && info.Mode().IsRegular():
		return Text{}, errors.New("it is empty")
	}
	switch kind {
	case formatPDF:
		pages, err := r.pdf.pages(ctx, file, info.Size())
		if err != nil {
			return Text{}, err
		}
		return pdfText(pages, language)
	case formatDOCX:
		paragraphs, err := docxParagraphs(file, info.Size())
		return Text{Paragraphs: paragraphs}, err
	}
	data, err := readAtMost(file, maxBytes[kind])
	if err != nil {
		return Text{}, err
	}
	if kind == formatHTML {
		paragraphs, err := htmlParagraphs(data, encoding)
		return Text{Paragraphs: paragraphs}, err
	}
	text, err := decode(data, encoding)
	if err != nil {
		return Text{}, err
	}
	return Text{Paragraphs: textParagraphs(text, language)}, nil
}

func tooLarge(what string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB: split the document", what, limit>>20)
}
