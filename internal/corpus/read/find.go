package read

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
func FindContext(ctx context.Context, input Input) (corpora []Corpus, err error) {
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
		switch entries, isArchive, err := input.listArchive(ctx, like.source); {
		case err != nil:
			return nil, err
		case len(entries) == 1 && !entries[0].isDeadLink(): // whatever its name
			like.source = entries[0]
		case isArchive:
			return input.findAmong("the archive", path, entries, nil, like)
		}
	}
	return []Corpus{like}, nil
}

// walk lists the files below a folder, and those of the archives among them.
type walk struct {
	ctx      context.Context
	input    Input
	seen     map[string]bool // what links lead to: locale folders link old names to their catalogues
	files    []location
	unusable []string // broken links, pipes and devices
}

func (w *walk) folder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// What several names lead to is listed under its own.
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int {
		return count(a.Type()&os.ModeSymlink != 0) - count(b.Type()&os.ModeSymlink != 0)
	})
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil, !info.IsDir() && !info.Mode().IsRegular():
			w.unusable = append(w.unusable, path)
		case w.isRepeat(path):
		case !info.IsDir():
			if err := w.file(location{path: path, found: info}); err != nil {
				return err
			}
		case !isOurOwn(path):
			if err := w.folder(path); err != nil {
				return err
			}
		}
	}
	return w.ctx.Err()
}

func (w *walk) file(l location) error {
	if slices.Contains(archiveExtensions, extension(l.path)) {
		if inside, isArchive, err := w.input.listArchive(w.ctx, l); isArchive || err != nil {
			w.files = append(w.files, inside...)
			return err
		}
	}
	w.files = append(w.files, l)
	return nil
}

func (w *walk) isRepeat(path string) bool {
	target, _ := filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	defer func() { w.seen[target] = true }()
	return w.seen[target]
}

// isOurOwn finds prepared data, a model or a run, which may well lie beside the text that it was made from.
func isOurOwn(dir string) bool {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	return has("source.spm") && has("manifest.json") || has("terms/1") || has("terms") && has("run.yaml")
}
