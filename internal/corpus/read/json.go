package read

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// record is one JSON value, with its line or, in an array, its number.
type record struct {
	number int64
	text   string
}

// jsonRecords returns the next record, or io.EOF.
type jsonRecords func() (record, error)

// spreadJSON begins an array of records, or a record of several lines.
var spreadJSON = regexp.MustCompile(`\A\s*(\[\s*\{|\[\s*\[|\{[ \t\r]*\n)`)

// readJSON reads JSON lines, or one array of records.
func (c Corpus) readJSON(f *file, out *collector) error {
	var next jsonRecords
	if opening := spreadJSON.FindSubmatch(f.head()); opening != nil {
		next = jsonValues(f, opening[1][0] == '[')
	} else {
		next = jsonLines(f.lines())
	}
	var first []record
	var values []any
	for size := 0; len(first) < windowLines && size < windowBytes; {
		r, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return f.failed(err)
		}
		if r.text == "" && len(first) == 0 {
			out.drop(EmptyRow, 1)
			continue
		}
		first, size = append(first, r), size+len(r.text)
		if value, reason := parseRecord(r.text); reason == "" {
			values = append(values, value)
		}
	}
	if len(first) == 0 {
		return nil
	}
	if len(values) == 0 {
		if !isText(first[0].text) {
			return f.failed(errNotUTF8)
		}
		return f.failed(fmt.Errorf("line %s is not JSON, nor are those after it: %s", withCommas(first[0].number), remedies[NotJSON]))
	}
	fields, err := c.findFields(values)
	if err != nil {
		return f.failed(err)
	}
	out.TargetTag = c.targetTagOf(fields.targetKey())
	for _, r := range first {
		if err := fields.add(r, out); err != nil {
			return err
		}
	}
	for {
		r, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return f.failed(err)
		}
		if err := fields.add(r, out); err != nil {
			return err
		}
	}
}

func jsonLines(lines *Lines) jsonRecords {
	return func() (record, error) {
		line, ok := lines.Next()
		switch {
		case ok:
			return record{lines.Number(), strings.TrimSuffix(trim(line), ",")}, nil
		case lines.Err() != nil:
			return record{}, lines.Err()
		}
		return record{}, io.EOF
	}
}

func jsonValues(in io.Reader, inArray bool) jsonRecords {
	limited := &recordReader{in: in}
	decoder := json.NewDecoder(limited)
	if inArray {
		_, _ = decoder.Token() // the bracket that was seen
	}
	var number int64
	return func() (record, error) {
		var raw json.RawMessage
		var err error
		number, limited.used = number+1, 0
		if inArray && !decoder.More() {
			_, err = decoder.Token()
			inArray = err != nil
		}
		if err == nil {
			err = decoder.Decode(&raw)
		}
		var syntax *json.SyntaxError
		switch {
		case errors.As(err, &syntax), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF) && inArray:
			err = fmt.Errorf("the JSON is damaged or cut short at record %s (%s): mend it there, or export it again", withCommas(number), err.Error())
		case len(raw) > MaxLineBytes, errors.Is(err, errLongRecord):
			err = fmt.Errorf("record %s is longer than the limit of %d MiB: put each pair in a record of its own", withCommas(number), MaxLineBytes>>20)
		}
		return record{number, string(raw)}, err
	}
}

// parseRecord returns an object or an array, or else the reason to drop the record.
func parseRecord(text string) (value any, reason string) {
	switch {
	case text == "":
		return nil, EmptyRow
	case !isText(text): // encoding/json would hide it
		return nil, NotUTF8
	case text[0] != '{' && text[0] != '[':
		return nil, NotJSON
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // a float64 would make long ids equal
	if decoder.Decode(&value) != nil || decoder.InputOffset() != int64(len(text)) {
		return nil, NotJSON
	}
	return value, ""
}

// field is the keys that lead to a value. Those of an array count from 1.
type field []string

func (f field) String() string { return strings.Join(f, ".") }

// byLanguage turns {"language": ["de", "en"], "translation": ["Ja", "Yes"]}, which is how Hugging Face stores records
// whose languages vary, into {"de": "Ja", "en": "Yes"}. Of several translations it takes the first.
func byLanguage(object map[string]any) map[string]any {
	tags, _ := object["language"].([]any)
	texts, _ := object["translation"].([]any)
	if len(tags) == 0 || len(tags) != len(texts) {
		return object
	}
	spread := maps.Clone(object)
	delete(spread, "language")
	delete(spread, "translation")
	for i, tag := range slices.Backward(tags) {
		spread[fmt.Sprint(tag)] = texts[i]
	}
	return spread
}

// in returns the field's text or number in a record, as one line, or nothing.
func (f field) in(value any) string {
	for _, key := range f {
		switch parent := value.(type) {
		case map[string]any:
			value = byLanguage(parent)[key]
		case []any:
			i, _ := strconv.Atoi(key)
			if i < 1 || i > len(parent) {
				return ""
			}
			value = parent[i-1]
		default:
			return ""
		}
	}
	switch value := value.(type) {
	case string:
		return unbroken(value)
	case []byte: // Parquet's text, from writers that do not mark it so
		return unbroken(string(value))
	case *[]byte: // a value of a Parquet map that may hold nulls
		if value != nil {
			return unbroken(string(*value))
		}
	case json.Number, int32, int64:
		return fmt.Sprint(value)
	}
	return ""
}
