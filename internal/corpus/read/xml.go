package read

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/transform"

	"chorus/internal/corpus/language"
)

const (
	maxNesting = 256
	// maxRecordBytes bounds a unit of XML or JSON, and whatever stands between two. XLIFF may embed a whole document.
	maxRecordBytes = 32 << 20
)

var errLongRecord = fmt.Errorf("a record is longer than the limit of %d MiB: keep one sentence and its translations in each", maxRecordBytes>>20)

// recordReader stops a decoder that would otherwise load a record of any size.
type recordReader struct {
	in   io.Reader
	used int
}

func (r *recordReader) Read(p []byte) (int, error) {
	if r.used > maxRecordBytes {
		return 0, errLongRecord
	}
	n, err := r.in.Read(p[:min(len(p), headBytes)])
	r.used += n
	return n, err
}

// xmlReader walks the elements of a file. The decoder neither fetches a DTD nor expands its entities.
type xmlReader struct {
	*xml.Decoder
	file   *file
	record *recordReader
	depth  int
	inUnit bool
}

var declaredEncoding = regexp.MustCompile(`\A\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)`)

// newXMLReader decodes the file itself, since what XML forbids can be mended only in UTF-8.
func newXMLReader(f *file) (*xmlReader, error) {
	var in io.Reader = f
	// A declaration of UTF-16 that could be read without decoding is left over from a conversion.
	if name := declaredEncoding.FindSubmatch(f.head()); name != nil && !f.decoded && !hasPrefix(bytes.ToLower(name[1]), "utf-16") {
		declared, err := lookUpEncoding(string(name[1]))
		if err != nil {
			return nil, fmt.Errorf("its encoding %.40q is not known: give a known encoding with --encoding", name[1])
		}
		in = declared.NewDecoder().Reader(in)
	}
	x := &xmlReader{file: f, record: &recordReader{in: transform.NewReader(in, &xmlMender{})}}
	x.Decoder = xml.NewDecoder(x.record)
	x.Entity = xml.HTMLEntity
	x.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }
	return x, nil
}

// readXML reads TMX, XLIFF or a WMT set. Files may have been joined end to end.
func (c Corpus) readXML(f *file, out *collector) error {
	if head, _ := f.Peek(4); bytes.IndexByte(head, 0) >= 0 { // UTF-16 without its mark
		return f.failed(errNotUTF8)
	}
	x, err := newXMLReader(f)
	if err != nil {
		return f.failed(err)
	}
	sides, roots := c.sideFinder(), 0
	err = x.children(func(root xml.StartElement) error {
		switch roots++; nameOf(root) {
		case "tmx":
			return x.readTMX(sides, out)
		case "xliff":
			return x.readXLIFF([2]string{attribute(root, "srcLang"), attribute(root, "trgLang")}, sides, out)
		case "dataset":
			return x.readWMT(sides, out)
		}
		return x.failed(fmt.Errorf("its root element is %s, but the XML formats that Chorus reads are TMX, XLIFF and WMT's", listed([]string{root.Name.Local})))
	})
	switch out.TargetTag = sides.first[language.To]; {
	case err != nil:
		return err
	case roots == 0 && x.InputOffset() > 0:
		return f.failed(errors.New("it has no XML element: give it the extension of its real format"))
	case out.Pairs+out.lost() == 0 && out.Dropped[OtherLanguages] > 0 && !c.inFolder:
		return f.failed(sides.explain())
	}
	return nil
}

func (x *xmlReader) line() int64 {
	line, _ := x.InputPos()
	return int64(line)
}

// failed names the file and the line in an error.
func (x *xmlReader) failed(err error) error {
	return x.file.failed(fmt.Errorf("line %s: %w", withCommas(x.line()), err))
}

// next returns the next token, or nil at the end of the file.
func (x *xmlReader) next() (xml.Token, error) {
	token, err := x.Token()
	if err != nil {
		return nil, x.explain(err)
	}
	switch token.(type) {
	case xml.StartElement:
		if x.depth++; x.depth > maxNesting {
			return nil, x.failed(fmt.Errorf("elements are nested deeper than the limit of %d: export the file again", maxNesting))
		}
	case xml.EndElement:
		if x.depth--; !x.inUnit {
			x.record.used = 0
		}
	}
	return token, nil
}

func (x *xmlReader) explain(err error) error {
	var syntax *xml.SyntaxError
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case !errors.As(err, &syntax):
		return x.failed(err)
	case syntax.Msg == "invalid UTF-8":
		return x.failed(errNotUTF8)
	}
	return x.failed(fmt.Errorf("the XML is damaged or cut short (%s): mend it there, or export it again", printable(fmt.Sprintf("%.100s", syntax.Msg))))
}

// children calls visit for each child of the open element, and closes it. visit must read its child to the end.
func (x *xmlReader) children(visit func(xml.StartElement) error) error {
	for {
		token, err := x.next()
		switch token := token.(type) {
		case nil, xml.EndElement:
			return err
		case xml.StartElement:
			if err := visit(token); err != nil {
				return err
			}
		}
	}
}

func (x *xmlReader) skip() error { return x.children(func(xml.StartElement) error { return x.skip() }) }

// unit is children for an element that must fit in one record.
func (x *xmlReader) unit(visit func(xml.StartElement) error) error {
	x.inUnit, x.record.used = true, 0
	defer func() { x.inUnit, x.record.used = false, 0 }()
	return x.children(visit)
}

func nameOf(element xml.StartElement) string { return strings.ToLower(element.Name.Local) }

func attribute(element xml.StartElement, name string) string {
	return trim(rawAttribute(element, name))
}

func rawAttribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if strings.EqualFold(a.Name.Local, name) {
			return a.Value
		}
	}
	return ""
}
