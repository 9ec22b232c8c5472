package read

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"chorus/internal/corpus/language"
)

// maxHeadingRows is how many rows that are not empty may stand above the pairs.
const maxHeadingRows = 10

// table is the first rows of a file.
type table [][]string

// layout tells where a table has its pairs.
type layout struct {
	headingRows int      // the rows above the first pair
	header      []string // nil if there is none
	columns     [2]int   // of the source and the target
	document    int      // the column of document ids, or noColumn
	width       int      // a row with text beyond this has a separator inside a sentence
}

// readTable reads rows with tabs, commas or semicolons between their cells.
func (c Corpus) readTable(f *file, out *collector) error {
	in := &rows{lookahead: f.lines(out.fail)}
	if in.skipEmpty(",;", out); len(in.window()) == 0 {
		return nil
	}
	l, err := c.judgeTable(in)
	if err != nil {
		return err
	}
	out.TargetTag = c.targetTagOf(cellAt(l.header, l.columns[language.To]))
	for number := 0; in.next(); number++ {
		out.line = in.line
		l.add(in.cells, number, in.text, in.separator, out)
	}
	return nil
}

// add takes the pair of a row, whose number counts from 0.
func (l *layout) add(row []string, number int, text, separator string, out *collector) {
	tooFew, tooMany := NoTab, ExtraTab
	if separator != tab {
		tooFew, tooMany = NoSeparator, ExtraSeparator
	}
	switch source, target := cellAt(row, l.columns[language.From]), cellAt(row, l.columns[language.To]); {
	case source == "" && target == "" && filled(row) == 0:
		out.drop(EmptyRow, 1)
	case number < l.headingRows || slices.Equal(row, l.header):
		out.skip(Heading, text)
	case len(row) == 1:
		out.skip(tooFew, text)
	case len(row) > l.width && separator != noSeparator && filled(row[l.width:]) > 0:
		out.skip(tooMany, text)
	case source == "" && target == "":
		out.skip(EmptySide, text)
	default:
		out.addToDocument(source, target, cellAt(row, l.document))
	}
}

// judgeTable sets the separator of in, and finds the layout, from the coming lines.
func (c Corpus) judgeTable(in *rows) (l layout, err error) {
	lines := in.window()
	if err := checkText(lines); err != nil {
		return l, err
	}
	declared := declaredSeparator(lines[0])
	if in.separator = declared; declared == "" {
		if in.separator, err = c.findSeparator(lines); err != nil {
			return l, err
		}
	}
	in.judge()
	t := in.splitAll(lines)
	if l, err = c.layoutOf(t); err != nil {
		return l, err
	}
	l.headingRows = max(l.headingRows, count(declared != ""))
	if in.separator != tab {
		err = l.fitToSeparator(t)
	}
	return l, err
}

func findLayout(t table, from, to string) (l layout, err error) {
	namer := newColumnNamer(from, to)
	var candidates [2][]candidate
	for _, i := range t.top() {
		if named, ok := namer.candidates(t[i]); ok {
			l, candidates = layout{headingRows: i + 1, header: t[i]}, named
		} else if l.header != nil {
			break // a header may have two rows, but no pair between them
		}
	}
	body := t.body(l.headingRows)
	l.width = max(len(l.header), body.usualWidth())
	if err := body.checkScripts(from, to); err != nil {
		return layout{}, err
	}
	if l.header == nil {
		if l.columns, err = body.findColumns(l.width, from, to); err != nil {
			return layout{}, err
		}
		asFound := l.columns
		l.columns = body.inOrder(asFound, from, to)
		l.headingRows = t.titleRows(l.columns, from, to)
		first := t[l.headingRows]
		return l, cmp.Or(namer.checkUnnamed([2]string{cellAt(first, asFound[0]), cellAt(first, asFound[1])}), body.checkOrder(l.columns, from, to))
	}
	l.columns, err = namer.choose(candidates, l.header, body)
	return l, err
}

// top returns the numbers of the rows that could be headings.
func (t table) top() []int {
	var numbers []int
	for i := 0; i < len(t) && len(numbers) < maxHeadingRows; i++ {
		if filled(t[i]) > 0 {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// titleRows counts the rows above the first that looks like a pair, in a table with no header that we know.
func (t table) titleRows(columns [2]int, from, to string) int {
	tell := language.Teller(from, to)
	for _, i := range t.top() {
		source, target := cellAt(t[i], columns[0]), cellAt(t[i], columns[1])
		if source == "" || target == "" {
			continue
		}
		sameKind := hasLetter(source) == hasLetter(target) // unlike "Exported" and a date
		if source == target || tell == nil && sameKind || tell != nil && tell(source) == language.From && tell(target) == language.To {
			return i
		}
	}
	return 0
}

// usualWidth returns the most frequent number of cells in a row, and the smaller on a tie.
func (t table) usualWidth() int {
	rows, usual := map[int]int{}, 2
	for _, row := range t {
		width := len(row)
		if rows[width]++; rows[width] > rows[usual] || rows[width] == rows[usual] && width < usual {
			usual = width
		}
	}
	return usual
}

func cellAt(row []string, column int) string {
	if column == noColumn || column >= len(row) {
		return ""
	}
	return trim(row[column])
}

// filled counts the cells that are not empty.
func filled(row []string) int {
	return countFunc(row, func(text string) bool { return trim(text) != "" })
}

func hasTab(text string) bool { return strings.Contains(text, tab) }

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
