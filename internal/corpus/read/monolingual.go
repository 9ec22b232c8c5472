package read

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chorus/internal/corpus/language"
)

var (
	errTabbedPairs = errors.New("most lines have a tab between two columns, so it looks like pairs, but monolingual text is one sentence a line: " +
		"keep one column, as with cut -f2")
	errNoPlainText = errors.New("it is in a format for pairs (CSV, Excel, JSON, Parquet, TMX, XLIFF or gettext), but monolingual text is one sentence a line: " +
		"save the one language as plain text")
)

// readMonolingual reads lines, subtitles, or one side of a WMT set.
func (c Corpus) readMonolingual(f *file, format format, out *collector) error {
	switch {
	case format == sgmFormat:
		return readLoneSGM(f, out)
	case format == subtitleFormat:
		return readLoneSubtitles(f, out)
	case format != tableFormat || extension(c.source.path) == ".csv":
		return f.failed(errNoPlainText)
	}
	in := &lookahead{lines: f.lines()}
	// Empty rows must not use up the window.
	for lines := in.window(); len(lines) > 0 && trim(lines[0]) == ""; lines = in.window() {
		in.next()
		out.line++
		out.drop(EmptyRow, 1)
	}
	if err := checkOneColumn(in.window()); err != nil && in.lines.Err() == nil {
		return f.failed(err)
	}
	for line, ok := in.next(); ok; line, ok = in.next() {
		out.line++
		if err := out.addAlone(line); err != nil {
			return err
		}
	}
	return f.failed(in.lines.Err())
}

func checkOneColumn(lines []string) error {
	if err := checkText(lines); err != nil {
		return err
	}
	var filledLines, tabbed int
	for _, line := range lines {
		filledLines, tabbed = filledLines+count(trim(line) != ""), tabbed+count(strings.Contains(trim(line), tab))
	}
	if 2*tabbed > filledLines {
		return errTabbedPairs
	}
	return nil
}

func readLoneSGM(f *file, out *collector) error {
	for next := (&segments{lines: f.lines()}).firstSystem(f, out); ; {
		found, ok, err := next()
		if err != nil || !ok {
			return err
		}
		out.line = found.line
		if err := out.addAlone(found.text); err != nil {
			return err
		}
	}
}

// addAlone is add for a sentence with no translation.
func (c *collector) addAlone(text string) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	switch text = trim(text); {
	case text == "":
		c.drop(EmptyRow, 1)
		return nil
	case !isText(text):
		return c.skip(NotUTF8, text)
	}
	return c.keep(Pair{Target: unbroken(text), Line: c.line})
}

// findTexts picks the files that hold monolingual text, by their names.
func (input Input) findTexts(files []location, like Corpus) (corpora []Corpus) {
	for _, like.source = range files {
		if input.mayRead(like.source.path) {
			corpora = append(corpora, like)
		}
	}
	return corpora
}

// namesText takes news.txt, train.zh-en.en and news.2017.en.shuffled, but neither train.zh-en.zh nor README.txt.
func (input Input) namesText(name string) bool {
	if format := formatOfName(name); format != unknownFormat && !format.isOneSide() || aboutTheCorpus.MatchString(name) {
		return false
	}
	in := func(tag string) func(string) bool {
		return func(word string) bool { return language.Same(word, tag) }
	}
	stem := strings.TrimSuffix(name, ".txt")
	if formatOfName(name).isOneSide() {
		stem = strings.TrimSuffix(name, extension(name))
	}
	words := pathWord.FindAllString(stem, -1)
	switch {
	case in(input.To)(strings.TrimPrefix(filepath.Ext(stem), ".")):
		return true
	case slices.ContainsFunc(words, in(input.From)):
		return false
	}
	return extension(name) == ".txt" || slices.ContainsFunc(words, in(input.To))
}

func (input Input) noTexts() string {
	return fmt.Sprintf("no .txt files, nor any with the language's tag, such as news.%s", printable(input.To))
}
