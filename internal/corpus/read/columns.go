package read

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"chorus/internal/corpus/clean"
	"chorus/internal/corpus/language"
)

const (
	// maxColumns is how many columns are searched for the pairs.
	maxColumns = 64
	// fewRows are too few to judge a column by.
	fewRows = 10
)

// findColumns chooses the source's and the target's column in a table with no header. Where the scripts do not tell,
// they are the two that hold sentences.
func (t table) findColumns(width int, from, to string) ([2]int, error) {
	var texts []int
	var bySide [2][]int
	for column := range min(width, maxColumns) {
		if t.mostly(column, hasLetter) {
			texts = append(texts, column)
		}
		if side := t.sideOf(column, from, to); side != language.Neither {
			bySide[side] = append(bySide[side], column)
		}
	}
	if len(bySide[language.From]) == 0 || len(bySide[language.To]) == 0 {
		switch texts = t.preferSentences(texts, 2); {
		case len(texts) == 2:
			return [2]int(texts), nil
		case len(texts) > 2:
			return [2]int{}, fmt.Errorf("columns %d, %d and %d all hold text: add a header row that names two columns %s and %s, or give --columns",
				texts[0]+1, texts[1]+1, texts[2]+1, printable(from), printable(to))
		case len(texts) == 1 && len(t) >= fewRows && t.mostly(count(texts[0] == 0), isNumber):
			return [2]int{}, fmt.Errorf("only column %d holds text, beside one of numbers: each row needs both a sentence and its translation "+
				"(--columns takes any two)", texts[0]+1)
		}
		return [2]int{0, 1}, nil
	}
	sources, targets := t.preferSentences(bySide[language.From], 1), t.preferSentences(bySide[language.To], 1)
	// Of several columns in one script, the translation is the one whose lengths follow those of the other side.
	var matches [][2]int
	for _, source := range sources {
		for _, target := range targets {
			if len(t) >= fewRows && t.lengthCorrelation(source, target) > 0.6 {
				matches = append(matches, [2]int{source, target})
			}
		}
	}
	switch len(matches) {
	case 0:
		return [2]int{sources[0], targets[0]}, nil
	case 1:
		return matches[0], nil
	}
	return [2]int{}, fmt.Errorf("the pairs could be in columns %d and %d, or %d and %d: add a header row that names two columns %s and %s, or give --columns",
		matches[0][0]+1, matches[0][1]+1, matches[1][0]+1, matches[1][1]+1, printable(from), printable(to))
}

// preferSentences leaves out columns of ids, labels and credits, unless fewer than needed would remain.
func (t table) preferSentences(columns []int, needed int) []int {
	for _, unwanted := range []func(int) bool{t.holdsIDs, t.repeats} {
		if kept := slices.DeleteFunc(slices.Clone(columns), unwanted); len(kept) >= needed {
			columns = kept
		}
	}
	return columns
}

func (t table) holdsIDs(column int) bool {
	return t.mostly(column, func(text string) bool {
		return isASCII(text) && !strings.Contains(text, " ") && strings.ContainsFunc(text, unicode.IsDigit)
	})
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789.,-") == "" }

func (t table) repeats(column int) bool {
	const prefixBytes = 12
	prefixes := map[string]bool{}
	for _, row := range t {
		text := cellAt(row, column)
		prefixes[text[:min(len(text), prefixBytes)]] = true
	}
	return len(prefixes) <= max(1, len(t)/5)
}

// sideOf tells by script which language most cells of a column are in.
func (t table) sideOf(column int, from, to string) language.Side {
	if tell := language.Teller(from, to); tell != nil {
		for _, side := range []language.Side{language.From, language.To} {
			if t.mostly(column, func(text string) bool { return tell(text) == side }) {
				return side
			}
		}
	}
	return language.Neither
}

// scriptsTell reports whether the scripts show the first column to be in from, and the second in to.
func (t table) scriptsTell(columns [2]int, from, to string) bool {
	return t.sideOf(columns[0], from, to) == language.From && t.sideOf(columns[1], from, to) == language.To
}

// inOrder exchanges two columns if they are swapped.
func (t table) inOrder(columns [2]int, from, to string) [2]int {
	if t.swapped(columns, from, to) {
		return [2]int{columns[1], columns[0]}
	}
	return columns
}

// swapped reports whether the source's column clearly holds the target, and the target's the source: by their scripts,
// or else by the many cells that are in the wrong language as they stand, and the few that would be if exchanged.
func (t table) swapped(columns [2]int, from, to string) bool {
	if language.Teller(from, to) != nil {
		return t.scriptsTell([2]int{columns[1], columns[0]}, from, to)
	}
	const odds, enough = 5, 50
	var asGiven, exchanged int
	for i := 0; i < len(t) && asGiven+exchanged < enough; i++ {
		a, b := cellAt(t[i], columns[0]), cellAt(t[i], columns[1])
		asGiven += count(clean.WrongLanguage(a, from, to) || clean.WrongLanguage(b, to, from))
		exchanged += count(clean.WrongLanguage(b, from, to) || clean.WrongLanguage(a, to, from))
	}
	return asGiven >= odds*(exchanged+1)
}

// checkOrder refuses two columns that only their order makes source and target, if their text suggests otherwise. The
// evidence is too weak to exchange them by.
func (t table) checkOrder(columns [2]int, from, to string) error {
	if len(t) < fewRows || language.Teller(from, to) != nil {
		return nil
	}
	const enoughBytes = 8 << 10
	var sources, targets string
	for i := 0; i < len(t) && len(sources)+len(targets) < enoughBytes; i++ {
		sources, targets = sources+cellAt(t[i], columns[0])+" ", targets+cellAt(t[i], columns[1])+" "
	}
	if !clean.SeemSwapped(sources, targets, from, to) {
		return nil
	}
	return fmt.Errorf("column %d seems to be in %s and column %d in %s: name the languages in a header row, "+
		"or give the source's and the target's column, as in --columns %[3]d,%[1]d", columns[0]+1, printable(to), columns[1]+1, printable(from))
}

// checkScripts refuses text in other languages than those given, as when --from is left at its default.
func (t table) checkScripts(from, to string) error {
	if len(t) < fewRows {
		return nil
	}
	for _, tag := range []string{from, to} {
		script := language.ScriptOf(tag)
		inRow := func(row []string) bool { return slices.ContainsFunc(row, script.In) }
		if len(script) > 0 && !script.IsLatin() && !slices.ContainsFunc(t, inRow) {
			return fmt.Errorf("its first %s rows have no text in the script of %s: give its languages with --from and --to",
				withCommas(int64(len(t))), tag)
		}
	}
	return nil
}

// mostly reports whether most of a column's cells that are not empty pass a test.
func (t table) mostly(column int, test func(string) bool) bool {
	var cells, passed int
	for _, row := range t {
		if text := cellAt(row, column); text != "" {
			cells, passed = cells+1, passed+count(test(text))
		}
	}
	// A column of occasional notes is no side of the pairs.
	return 2*passed > cells && 4*cells > len(t)
}

// lengthCorrelation is Pearson's r of two columns' lengths, and NaN if either is constant.
func (t table) lengthCorrelation(a, b int) float64 {
	var x, y, xx, yy, xy float64
	for _, row := range t {
		p, q := float64(len(cellAt(row, a))), float64(len(cellAt(row, b)))
		x, y, xx, yy, xy = x+p, y+q, xx+p*p, yy+q*q, xy+p*q
	}
	n := float64(len(t))
	return (n*xy - x*y) / math.Sqrt((n*xx-x*x)*(n*yy-y*y))
}
