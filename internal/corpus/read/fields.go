package read

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"chorus/internal/corpus/language"
)

// maxFieldDepth is how deep in a record the pairs are looked for.
const maxFieldDepth = 8

// fields tells where JSON records have their pairs.
type fields struct {
	sides    [2]field
	document field // nil if there is none
}

// readRecords takes the pairs of JSON records or Parquet rows, in the fields that the first ones show.
func (c Corpus) readRecords(records iter.Seq[record], out *collector) error {
	var found *fields
	var first []record // which wait until the fields are found
	var size int
	for r := range records {
		switch {
		case out.stopped():
			return nil
		case found != nil:
			if err := found.add(r, out); err != nil {
				return err
			}
		case r.fault == EmptyRow && len(first) == 0:
			out.drop(EmptyRow, 1)
		default:
			if first, size = append(first, r), size+len(r.json()); len(first) == windowLines || size >= windowBytes {
				var err error
				if found, err = c.addFirst(first, out); err != nil {
					return err
				}
			}
		}
	}
	if found != nil || len(first) == 0 {
		return nil
	}
	_, err := c.addFirst(first, out)
	return err
}

// addFirst finds the fields in the first records, and takes their pairs.
func (c Corpus) addFirst(first []record, out *collector) (*fields, error) {
	var values []any
	for _, r := range first {
		if r.fault == "" {
			values = append(values, r.value)
		}
	}
	switch {
	case len(values) == 0 && first[0].fault == NotUTF8:
		return nil, errNotUTF8
	case len(values) == 0:
		return nil, fmt.Errorf("line %s is not JSON, nor are those after it: %s", withCommas(first[0].number), remedies[NotJSON])
	}
	f, err := c.findFields(values)
	if err != nil {
		return nil, err
	}
	out.TargetTag = c.targetTagOf(f.sides[language.To].key())
	for i := 0; i < len(first) && err == nil; i++ {
		err = f.add(first[i], out)
	}
	return &f, err
}

func (f fields) add(r record, out *collector) error {
	source, target := f.sides[language.From].in(r.value), f.sides[language.To].in(r.value)
	switch out.line = r.number; {
	case max(len(source), len(target)) > MaxLineBytes: // only Parquet has no limit of its own
		return fmt.Errorf("row %s is longer than the limit of %d MiB: split it into sentences", withCommas(r.number), MaxLineBytes>>20)
	case trim(source) == "" && trim(target) == "":
		out.skip(cmp.Or(r.fault, EmptySide), unbroken(r.json()))
	default:
		out.addToDocument(source, target, trim(f.document.in(r.value)))
	}
	return nil
}

// findFields treats the first records as a table, with a column for each field.
func (c Corpus) findFields(values []any) (fields, error) {
	found := map[string]field{}
	for _, value := range values {
		collectFields(value, nil, found)
	}
	names := slices.Sorted(maps.Keys(found))
	byName := func(name string) int {
		if i := slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(own, name) }); i >= 0 {
			return i
		}
		return slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(found[own].key(), name) })
	}
	var f fields
	if i := byName(c.documents.name); c.documents.name != "" && i >= 0 {
		f.document = found[names[i]]
		names = slices.Delete(names, i, i+1)
	}
	body := make(table, len(values))
	for i, value := range values {
		for _, name := range names {
			body[i] = append(body[i], found[name].in(value))
		}
	}
	var columns [2]int
	var err error
	if c.columns == nil {
		columns, err = c.chooseFields(names, found, body)
	} else {
		for side, given := range c.columns {
			if columns[side] = byName(given.String()); columns[side] < 0 {
				return f, fmt.Errorf("--columns names %s, but its fields are %s", printable(given.String()), listed(names))
			}
		}
		err = c.checkGivenColumns(body, columns)
	}
	if err != nil {
		return f, err
	}
	f.sides = [2]field{found[names[columns[0]]], found[names[columns[1]]]}
	return f, nil
}

// chooseFields goes by the fields' own keys, then by their whole paths, then by their scripts. The order of keys means
// nothing, so only an array of two is source and target.
func (c Corpus) chooseFields(names []string, found map[string]field, body table) ([2]int, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = found[name].key()
	}
	namer := newColumnNamer(c.from, c.to)
	for _, header := range [][]string{keys, names} {
		if candidates, ok := namer.candidates(header); ok {
			columns, err := namer.choose(candidates, names, body)
			return columns, cmp.Or(err, body.checkScripts(c.from, c.to))
		}
	}
	columns, err := body.findColumns(len(names), c.from, c.to)
	isArray := slices.Equal(names, []string{"1", "2"})
	if isArray {
		columns = body.inOrder(columns, c.from, c.to)
	}
	if err == nil && (isArray || body.scriptsTell(columns, c.from, c.to)) {
		return columns, cmp.Or(body.checkScripts(c.from, c.to), body.checkOrder(columns, c.from, c.to))
	}
	return columns, fmt.Errorf("its fields (%s) do not tell which are %s and %s: give its languages with --from and --to, or two fields with --columns",
		listed(names), printable(c.from), printable(c.to))
}

func collectFields(value any, path field, found map[string]field) {
	if len(path) > maxFieldDepth || len(found) >= maxNamedColumns {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		value = byLanguage(value)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if len(key) <= maxNameBytes {
				collectFields(value[key], append(path, key), found)
			}
		}
	case []any:
		const mostItems = 8 // more are tokens or a vector
		for i, item := range value[:min(len(value), mostItems)] {
			collectFields(item, append(path, strconv.Itoa(i+1)), found)
		}
	default:
		found[path.String()] = slices.Clone(path)
	}
}
