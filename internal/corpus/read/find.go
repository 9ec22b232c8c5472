package read

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Input names the files that hold pairs, and their languages.
type Input struct {
	// Files are files, folders, archives and "-" for stdin. Each file is a corpus, except that two whose paths
	// differ only in a language tag and compression are the sides of one. A folder or an archive stands for the files
	// below it that hold pairs, by name.
	Files []string
	// Source and Target are the sides of one more corpus, or are both empty.
	Source, Target string
	// From and To are the language tags of the source and the target.
	From, To string
	// DocumentColumn, unless it is empty, is the column of document ids in the tables that have it: its name in the
	// header, or its number from 1. A name finds a JSON field too.
	DocumentColumn string
	// Columns, unless it is empty, gives the source's and the target's column or JSON field, by name or by number
	// from 1, with a comma between them.
	Columns string
	// Encoding, unless it is empty, is the encoding of the files that are not clearly Unicode, such as gb18030.
	Encoding string
	// Monolingual has each of Files read as text in the language To, a sentence a line.
	Monolingual bool
	// Whole says that no text may be missed, as of a test set that must stay out of training. A folder's files are then
	// read whatever their names, and one that may hold sentences and gives no pairs is an error.
	Whole bool
	// Notice, unless it is nil, is told which files of a folder or an archive are passed over.
	Notice func(text string)
}

// Find is FindContext with nothing to stop it.
func Find(input Input) ([]Corpus, error) { return FindContext(context.Background(), input) }

// FindContext returns the corpora of an input in the order given. It takes nothing from a pipe. A file that changes
// from now on is an error when it is read.
func FindContext(ctx context.Context, input Input) ([]Corpus, error) {
	if (input.Source == "") != (input.Target == "") {
		return nil, errors.New("--source and --target name the two sides of one corpus: give both")
	}
	like, err := input.settings()
	if err != nil {
		return nil, err
	}
	names := append(slices.Clone(input.Files), input.Source, input.Target)
	if first := slices.Index(names, stdin); first >= 0 && slices.Contains(names[first+1:], stdin) {
		return nil, errors.New("- is given twice, but stdin can be read only once")
	}
	var corpora []Corpus
	for _, path := range input.Files {
		found, err := input.findAt(ctx, path, like)
		if err != nil {
			return nil, err
		}
		corpora = append(corpora, found...)
	}
	if !input.Monolingual {
		if corpora, err = input.joinSides(corpora); err != nil {
			return nil, err
		}
	}
	if input.Source != "" {
		like.source, like.target = locate(input.Source), locate(input.Target)
		corpora = append(corpora, like)
	}
	if len(corpora) == 0 {
		return nil, fmt.Errorf("no file of %s was given", unit(input.Monolingual))
	}
	return corpora, nil
}

// settings returns what all the corpora of an input have in common.
func (input Input) settings() (c Corpus, err error) {
	c.from, c.to, c.monolingual = input.From, input.To, input.Monolingual
	if c.documents, err = parseColumn("--document-column", input.DocumentColumn); err != nil {
		return c, err
	}
	if input.Encoding != "" {
		if c.encoding, err = lookUpEncoding(input.Encoding); err != nil {
			return c, fmt.Errorf("--encoding is %q, which is not known: give a name such as gb18030, big5, shift_jis, windows-1252 or utf-16le", input.Encoding)
		}
	}
	c.columns, err = parseColumns(input.Columns)
	return c, err
}

// locate leaves it to the reading to say why a file cannot be found.
func locate(path string) location {
	l := location{path: path}
	if path != stdin {
		l.found, _ = os.Stat(path)
	}
	return l
}

func (input Input) findAt(ctx context.Context, path string, like Corpus) (_ []Corpus, err error) {
	if like.source.path = path; path == stdin {
		return []Corpus{like}, nil
	}
	switch like.source.found, err = os.Stat(path); {
	case err != nil:
		return nil, err
	case like.source.found.IsDir():
		return input.findInFolder(ctx, path, like)
	case like.source.found.Mode().IsRegular():
		if entries, isArchive, err := input.listArchive(ctx, like.source); err != nil {
			return nil, err
		} else if isArchive {
			return input.findInArchive(path, entries, like)
		}
	}
	return []Corpus{like}, nil
}
