// Package document turns PDF, HTML, DOCX and plain-text files into paragraphs.
package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits that docs/reference/documents.md states.
const (
	maxFileBytes = 1 << 30   // of a PDF or DOCX file, pictures included
	maxTextBytes = 64 << 20  // of an HTML or text file, and of the text in a PDF
	maxPartBytes = 256 << 20 // of the XML in a DOCX part, once decompressed
	maxDepth     = 512       // of XML elements; x/net/html has the same limit
)

var (
	packedExtensions = []string{".pdf", ".docx"}
	htmlExtensions   = []string{".html", ".htm", ".xhtml"}
	extensions       = slices.Concat(packedExtensions, htmlExtensions, []string{".txt", ".text"})
)

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Supported reports whether path ends as the name of a document does.
func Supported(path string) bool { return slices.Contains(extensions, extension(path)) }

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
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		err = pathError.Err
	}
	if err != nil {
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
	kind, limit := extension(path), int64(maxTextBytes)
	if slices.Contains(packedExtensions, kind) {
		limit = maxFileBytes
	}
	switch {
	case info.Size() > limit:
		return Text{}, tooLarge("it", limit)
	case info.Size() == 0 && info.Mode().IsRegular():
		return Text{}, errors.New("it is empty")
	case kind == ".pdf":
		pages, err := r.pdf.pages(ctx, file, info.Size())
		if err != nil {
			return Text{}, err
		}
		return pdfText(pages, language)
	case kind == ".docx":
		paragraphs, err := docxParagraphs(file, info.Size())
		return Text{Paragraphs: paragraphs}, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	switch {
	case err != nil:
		return Text{}, err
	case int64(len(data)) > limit: // a pipe has no size
		return Text{}, tooLarge("it", limit)
	case slices.Contains(htmlExtensions, kind):
		paragraphs, err := htmlParagraphs(data, encoding)
		return Text{Paragraphs: paragraphs}, err
	}
	text, err := decode(data, encoding)
	return Text{Paragraphs: textParagraphs(text, language)}, err
}

func tooLarge(what string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB: split the document", what, limit>>20)
}

// decode follows a byte order mark, or else takes valid UTF-8 as such, and uses the named encoding for the rest.
// One name so serves two documents of which only one needs it.
func decode(data []byte, encoding string) (string, error) {
	var decoder transform.Transformer = transform.Nop
	if encoding != "" {
		named, err := htmlindex.Get(encoding)
		if err != nil {
			return "", fmt.Errorf("the encoding %q is not known: give --encoding a name such as gb18030, big5 or windows-1252", encoding)
		}
		if named != unicode.UTF8 && (!utf8.Valid(data) || bytes.ContainsAny(data, "\x00\x1b")) {
			decoder = named.NewDecoder()
		}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	if err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it holds NUL bytes: if it is text, name its encoding, as in --encoding utf-16le")
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			return "", fmt.Errorf("line %d is not UTF-8: name the encoding, as in --encoding gb18030", number)
		}
	}
	return string(data), nil
}
