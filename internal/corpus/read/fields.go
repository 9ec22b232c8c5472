package read

import (
	"fmt"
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

func (f fields) targetKey() string { return f.sides[language.To][len(f.sides[language.To])-1] }

func (f fields) add(r record, out *collector) error {
	out.line = r.number
	value, reason := parseRecord(r.text)
	if reason != "" {
		return out.skip(reason, unbroken(r.text))
	}
	return f.addValue(value, func() string { return unbroken(r.text) }, out)
}

// addValue takes the pair of a record, whose text is needed only if it has none.
func (f fields) addValue(value any, text func() string, out *collector) error {
	source, target := f.sides[language.From].in(value), f.sides[language.To].in(value)
	if trim(source) == "" && trim(target) == "" {
		return out.skip(EmptySide, text())
	}
	return out.addToDocument(source, target, trim(f.document.in(value)))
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
		return slices.IndexFunc(names, func(own string) bool { return strings.EqualFold(found[own][len(found[own])-1], name) })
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
		keys[i] = found[name][len(found[name])-1]
	}
	namer := newColumnNamer(c.from, c.to)
	for _, header := range [][]string{keys, names} {
		if candidates, ok := namer.candidates(header); ok {
			columns, err := namer.choose(candidates, names, body)
			if err != nil {
				return columns, err
			}
			if body.swapped(columns, c.from, c.to) {
				columns[0], columns[1] = columns[1], columns[0]
			}
			return columns, body.checkScripts(c.from, c.to)
		}
	}
	columns, err := body.findColumns(len(names), c.from, c.to)
	isArray := slices.Equal(names, []string{"1", "2"})
	if isArray && body.swapped(columns, c.from, c.to) {
		columns[0], columns[1] = columns[1], columns[0]
	}
	scriptsTell := body.sideOf(columns[0], c.from, c.to) == language.From && body.sideOf(columns[1], c.from, c.to) == language.To
	if err == nil && (scriptsTell || isArray) {
		return columns, body.checkScripts(c.from, c.to)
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
