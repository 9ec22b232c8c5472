package read

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
)

// poEntry is a message of a .po file as far as it has been read.
type poEntry struct {
	line                  int64
	fuzzy, hasID          bool
	context               strings.Builder
	original, translation strings.Builder // as in a .mo file, with NUL between the forms
	forms                 int
	open                  *strings.Builder // which a further string continues
}

type poReader struct {
	corpus  Corpus
	file    *file
	out     *collector
	add     func(catalogueMessage) error
	decoder *encoding.Decoder
	entry   *poEntry
}

// readPO reads a .po file.
func (c Corpus) readPO(f *file, out *collector) error {
	p := &poReader{corpus: c, file: f, out: out, decoder: encoding.Nop.NewDecoder(), entry: &poEntry{}}
	lines := f.lines()
	for line, ok := lines.Next(); ok; line, ok = lines.Next() {
		line = strings.Trim(line, " \t\r")
		if p.entry.forms > 0 && line != "" && line[0] != '"' && !strings.HasPrefix(line, "msgstr[") {
			if err := p.finishEntry(); err != nil {
				return err
			}
		}
		// In GBK and Big5 a character may end with the byte of a backslash, so decoding comes before the escapes.
		line, _ = p.decoder.String(line)
		if strings.HasPrefix(line, "#~ msgid ") {
			out.line, p.entry.fuzzy = lines.Number(), false
			if err := out.skip(Obsolete, line); err != nil {
				return err
			}
		} else if err := p.entry.take(line, lines.Number()); err != nil {
			if !isText(line) {
				err = errNotUTF8
			}
			return f.failed(fmt.Errorf("line %s: %w", withCommas(lines.Number()), err))
		}
	}
	switch {
	case lines.Err() != nil:
		return f.failed(lines.Err())
	case p.entry.forms > 0:
		return p.finishEntry()
	case p.entry.open != nil:
		return f.failed(errors.New("its last message has no msgstr: the file is cut short, so fetch it again"))
	}
	return nil
}

func (p *poReader) finishEntry() (err error) {
	e := p.entry
	p.entry, p.out.line = &poEntry{}, e.line
	message := catalogueMessage{e.original.String(), e.translation.String()}
	switch {
	case message.original == "" && e.context.Len() == 0:
		if !p.file.decoded {
			if p.decoder, err = catalogueDecoder(message.translation); err != nil {
				return p.file.failed(err)
			}
		}
		p.add, err = p.corpus.messageAdder(message.translation, p.out)
		return p.file.failed(err)
	case e.fuzzy:
		return p.out.skip(Fuzzy, oneLine(message.original)+"\t"+oneLine(message.translation))
	case p.add == nil: // it has no header
		if p.add, err = p.corpus.messageAdder("", p.out); err != nil {
			return p.file.failed(err)
		}
	}
	return p.add(message)
}

var errPOSyntax = errors.New("this is not the syntax of a .po file: check it with msgfmt")

func (e *poEntry) take(line string, number int64) error {
	if line == "" || line[0] == '#' {
		e.fuzzy = e.fuzzy || strings.HasPrefix(line, "#,") && strings.Contains(line, "fuzzy")
		return nil
	}
	keyword, quoted, _ := strings.Cut(line, `"`)
	switch keyword = trim(keyword); {
	case keyword == "" && e.open != nil:
	case keyword == "msgctxt" && !e.hasID:
		e.open = &e.context
	case keyword == "msgid" && !e.hasID:
		e.open, e.hasID, e.line = &e.original, true, number
	case keyword == "msgid_plural" && e.open == &e.original:
		e.open.WriteByte(0)
	case (keyword == "msgstr" || strings.HasPrefix(keyword, "msgstr[")) && e.hasID:
		if e.open, e.forms = &e.translation, e.forms+1; e.forms > 1 {
			e.open.WriteByte(0)
		}
	default:
		return errPOSyntax
	}
	if err := unescape(e.open, quoted); err != nil {
		return err
	}
	if e.open.Len() > MaxLineBytes {
		return fmt.Errorf("a message is longer than the limit of %d MiB: split it", MaxLineBytes>>20)
	}
	return nil
}

// unescape writes a C string that has lost its opening mark.
func unescape(to *strings.Builder, text string) error {
	for {
		at := strings.IndexAny(text, `\"`)
		if at < 0 {
			return errPOSyntax
		}
		to.WriteString(text[:at])
		if text = text[at:]; text == `"` {
			return nil
		}
		value, multibyte, rest, err := strconv.UnquoteChar(text, '"')
		switch {
		case err != nil && text[0] == '"':
			return errPOSyntax
		case err != nil: // an escape that means nothing stands for itself
			value, rest = '\\', text[1:]
		}
		if text = rest; multibyte {
			to.WriteRune(value)
		} else {
			to.WriteByte(byte(value))
		}
	}
}
