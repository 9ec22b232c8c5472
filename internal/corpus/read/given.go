package read

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// givenColumn is a column as a flag names it. Its zero value names none.
type givenColumn struct {
	name   string
	number int // from 1
}

func parseColumn(flag, text string) (givenColumn, error) {
	number, err := strconv.Atoi(trim(text))
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return givenColumn{name: trim(text)}, nil
	case number < 1:
		return givenColumn{}, fmt.Errorf("%s is %s, but columns are counted from 1", flag, trim(text))
	}
	return givenColumn{number: number}, nil
}

// parseColumns returns the source's and the target's column, or nil if text is empty.
func parseColumns(text string) (columns []givenColumn, err error) {
	if text == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		column, err := parseColumn("one of --columns", part)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	if len(columns) != 2 || slices.Contains(columns, givenColumn{}) || columns[0] == columns[1] {
		return nil, fmt.Errorf("--columns is %q: give the source's and the target's column, by name or by number, as in 3,2", text)
	}
	return columns, nil
}

func (g givenColumn) String() string {
	if g.number > 0 {
		return strconv.Itoa(g.number)
	}
	return g.name
}

// in returns the column's place under a header, or noColumn.
func (g givenColumn) in(header []string) int {
	if g.name == "" {
		return g.number - 1
	}
	return slices.IndexFunc(header, func(text string) bool { return strings.EqualFold(trim(text), g.name) })
}

// isGivenHeader reports whether a row holds the names of --columns.
func (c Corpus) isGivenHeader(row []string) bool {
	return c.columns != nil && c.columns[0].name+c.columns[1].name != "" && min(c.columns[0].in(row), c.columns[1].in(row)) >= 0
}

// givenLayout is the layout of a table under --columns.
func (c Corpus) givenLayout(t table) (layout, error) {
	var l layout
	l.document, l.headingRows = c.documents.find(t)
	namer := newColumnNamer(c.from, c.to)
	byNumber := c.columns[0].name+c.columns[1].name == ""
	for _, i := range t.top() {
		if _, named := namer.candidates(t[i]); c.isGivenHeader(t[i]) || byNumber && named {
			l.headingRows = max(l.headingRows, i+1)
			l.header = t[i]
			break
		}
	}
	if l.header == nil && !byNumber {
		first := t[max(0, slices.IndexFunc(t, func(row []string) bool { return filled(row) > 1 }))] // below any title
		return l, fmt.Errorf("no header has the columns %s and %s of --columns: its first row is %s",
			printable(c.columns[0].String()), printable(c.columns[1].String()), listed(first))
	}
	l.columns = [2]int{c.columns[0].in(l.header), c.columns[1].in(l.header)}
	body := t.body(l.headingRows)
	l.width = max(len(l.header), body.usualWidth())
	if l.width += count(l.document == l.width); max(l.columns[0], l.columns[1]) >= l.width {
		return l, fmt.Errorf("--columns names column %d, but the table has %d", max(l.columns[0], l.columns[1])+1, l.width)
	}
	if slices.Contains(l.columns[:], l.document) {
		return l, fmt.Errorf("--columns and --document-column both name column %d", l.document+1)
	}
	if l.headingRows == 0 {
		l.headingRows = t.titleRows(l.columns, c.from, c.to)
	}
	return l, c.checkGivenColumns(body, l.columns)
}

func (c Corpus) checkGivenColumns(body table, columns [2]int) error {
	switch {
	case columns[0] == columns[1]:
		return errors.New("--columns names one column twice")
	case body.swapped(columns, c.from, c.to):
		return fmt.Errorf("the first of --columns seems to be in %s and the second in %s: exchange them, or --from and --to",
			printable(c.to), printable(c.from))
	}
	return body.checkScripts(c.from, c.to)
}

const (
	noColumn = -1
	// documentedWidth is the fewest columns that hold two languages and an id.
	documentedWidth = 3
)

// find returns the column of document ids in a table, or noColumn, and the rows up to the header that names it.
func (g givenColumn) find(t table) (column, headingRows int) {
	if g.name != "" {
		for _, i := range t.top() {
			column := g.in(t[i])
			if column >= 0 && len(t[i]) >= documentedWidth {
				return column, i + 1
			}
		}
	}
	if g.number == 0 || g.number < documentedWidth && t.body(0).usualWidth() < documentedWidth {
		return noColumn, 0
	}
	return g.number - 1, 0
}

// layoutOf finds the layout of a table as if it had no column of ids, so that they cannot pass for a language.
func (c Corpus) layoutOf(t table) (layout, error) {
	if c.columns != nil {
		return c.givenLayout(t)
	}
	from, to := c.from, c.to
	column, headingRows := c.documents.find(t)
	l, err := findLayout(t.without(column), from, to)
	if l.document = column; column == noColumn {
		return l, err
	}
	if err != nil {
		return l, fmt.Errorf("apart from column %d, which --document-column sets aside, %w", column+1, err)
	}
	for side := range l.columns {
		l.columns[side] += count(l.columns[side] >= column)
	}
	// Rows may end before their id, but a column further out is none of this table's.
	l.width += count(column <= l.width)
	namesLanguages := l.header != nil
	if namesLanguages {
		l.header = t[l.headingRows-1]
	} else if headingRows > 0 {
		l.header = t[headingRows-1]
	}
	l.headingRows = max(l.headingRows, headingRows)

	body := t.body(l.headingRows)
	sentences := func(column int) bool {
		return body.mostly(column, hasLetter) && !body.holdsIDs(column) && !body.repeats(column)
	}
	if !namesLanguages && sentences(column) && (!sentences(l.columns[0]) || !sentences(l.columns[1])) {
		return l, fmt.Errorf("column %d holds sentences, not document ids: change --document-column, "+
			"or add a header row that names the columns of %s and %s", column+1, printable(from), printable(to))
	}
	return l, nil
}

func (t table) without(column int) table {
	rest := slices.Clone(t)
	for i, row := range t {
		if column != noColumn && column < len(row) && len(row) > 1 {
			rest[i] = slices.Concat(row[:column], row[column+1:])
		}
	}
	return rest
}

// body returns the rows below the headings that could be pairs.
func (t table) body(headingRows int) table {
	return slices.DeleteFunc(slices.Clone(t[headingRows:]), func(row []string) bool { return len(row) < 2 || filled(row) == 0 })
}
