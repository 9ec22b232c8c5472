package read

import (
	"errors"
	"slices"
	"strings"
)

const (
	tab         = "\t"
	comma       = ","
	semicolon   = ";"
	noSeparator = "" // of a workbook, whose cells cannot be cut in the wrong place
)

var errNoColumns = errors.New("most lines have no tab, comma or semicolon between a sentence and its translation: if this is one side of a corpus, " +
	"give both files, named with the tags of --from and --to (train.zh, train.en), or use --source and --target")

// declaredSeparator returns the separator of a first line such as "sep=;", which is there for Excel, or nothing.
func declaredSeparator(line string) string {
	separator, ok := strings.CutPrefix(strings.ToLower(strings.Trim(line, `" `)), "sep=")
	if !ok || len(separator) != 1 {
		return ""
	}
	return separator
}

// findSeparator goes by the header, and else by which separator gives the most rows of one width. Prose has commas
// too, so they must be in nearly every row unless the file's name says that it is a table.
func (c Corpus) findSeparator(lines []string) (string, error) {
	filledLines, separated := filled(lines), 0
	tabs := countFunc(lines, func(line string) bool { return trim(line) != "" && hasTab(line) })
	if 10*tabs >= 9*filledLines {
		return tab, nil
	}
	namer := newColumnNamer(c.from, c.to)
	var headed []string
	shares := map[string]float64{}
	for _, separator := range []string{tab, comma, semicolon} {
		t := (&rows{separator: separator, quoting: spreadsheetQuotes}).splitAll(lines)
		shares[separator], separated = t.regularShare(), max(separated, len(t.body(0)))
		isHeader := func(i int) bool {
			_, named := namer.candidates(t[i])
			return named || len(t[i]) > 1 && c.isGivenHeader(t[i])
		}
		if slices.ContainsFunc(t.top(), isHeader) {
			headed = append(headed, separator)
		}
	}
	for _, separator := range headed {
		// A title such as "Chinese, English" is no header if the rows below have another separator.
		if shares[separator] >= 0.9*max(shares[tab], shares[comma], shares[semicolon]) {
			return separator, nil
		}
	}
	best, other := comma, semicolon
	if shares[semicolon] > shares[comma] {
		best, other = semicolon, comma
	}
	needed := 0.9
	if formatOfName(c.source.path) == tableFormat {
		needed = 0.5
	}
	switch {
	case 2*tabs >= filledLines, tabs > 0 && shares[tab] >= max(shares[best], 0.5):
		return tab, nil
	case shares[best] < needed && tabs > 0 && filledLines-tabs < maxHeadingRows:
		return tab, nil
	case shares[best] < needed && extension(c.source.path) == ".csv" && 2*separated > filledLines:
		return "", errRagged
	case shares[best] < needed || isSideName(c.source.path, c.from, c.to):
		return "", errNoColumns
	case shares[other] > 0.95*shares[best]:
		return "", errors.New(`its columns could be separated by commas or by semicolons: add a header row, or a first line "sep=;" or "sep=,"`)
	}
	return best, nil
}

var errRagged = errors.New("its rows have differing numbers of columns: put quotation marks around the cells that hold the separator, " +
	"or save it with tabs between the columns")

// regularShare is the share of rows that have the usual width, below any titles.
func (t table) regularShare() float64 {
	t = slices.DeleteFunc(slices.Clone(t), func(row []string) bool { return filled(row) == 0 })
	width := t.body(0).usualWidth()
	isRegular := func(row []string) bool { return len(row) == width }
	titles, regular := slices.IndexFunc(t, isRegular), countFunc(t, isRegular)
	if regular == 0 {
		return 0
	}
	if titles >= min(maxHeadingRows, regular) {
		titles = 0
	}
	return float64(regular) / float64(len(t)-titles)
}

// fitToSeparator keeps a sentence from being cut at a comma that nobody quoted, even where most rows have one.
func (l *layout) fitToSeparator(t table) error {
	if l.header != nil {
		l.width = len(l.header)
		return nil
	}
	body := t.body(l.headingRows)
	narrower := countFunc(body, func(row []string) bool { return len(row) < l.width && len(row) != l.document })
	if 10*narrower > len(body) {
		return errRagged
	}
	return nil
}
