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

// readPO reads a .po file.
func (c Corpus) readPO(f *file, out *collector) error {
	in, e, decoder := f.lines(out.fail), &poEntry{}, encoding.Nop.NewDecoder()
	var add func(catalogueMessage)
	finish := func() (err error) {
		message := catalogueMessage{e.original.String(), e.translation.String()}
		isHeader, fuzzy := message.original == "" && e.context.Len() == 0, e.fuzzy
		out.line, e = e.line, &poEntry{}
		switch {
		case isHeader:
			if !f.decoded {
				charset, err := catalogueCharset(message.translation)
				if err != nil {
					return err
				}
				decoder = charset.NewDecoder()
			}
			add, err = c.messageAdder(message.translation, out)
			return err
		case fuzzy:
			out.skip(Fuzzy, oneLine(message.original)+"\t"+oneLine(message.translation))
			return nil
		case add == nil: // it has no header
			if add, err = c.messageAdder("", out); err != nil {
				return err
			}
		}
		add(message)
		return nil
	}
	for line, ok := in.next(); ok; line, ok = in.next() {
		line = strings.Trim(line, " \t\r")
		if e.forms > 0 && line != "" && line[0] != '"' && !strings.HasPrefix(line, "msgstr[") {
			if err := finish(); err != nil {
				return err
			}
		}
		// In GBK and Big5 a character may end with the byte of a backslash, so decoding comes before the escapes.
		line, _ = decoder.String(line)
		if strings.HasPrefix(line, "#~ msgid ") {
			out.line, e.fuzzy = in.number(), false
			out.skip(Obsolete, line)
		} else if err := e.take(line, in.number()); err != nil {
			if !isText(line) {
				err = errNotUTF8
			}
			return fmt.Errorf("line %s: %w", withCommas(in.number()), err)
		}
	}
	switch {
	case e.forms > 0:
		return finish()
	case e.open != nil:
		return errors.New("its last message has no msgstr: the file is cut short, so fetch it again")
	}
	return nil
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
