package read

import (
	"context"
	"fmt"
	"io"
	"unicode/utf8"
)

// Text loads all the lines of r, blank ones too. It refuses any that is not text.
func Text(name string, r io.Reader) ([]string, error) {
	var all []string
	lines := NewLines(r, MaxLineBytes)
	for line, ok := lines.Next(); ok; line, ok = lines.Next() {
		if !utf8.ValidString(line) {
			return nil, fmt.Errorf("%s: line %d is not UTF-8: convert the text, as with iconv -t UTF-8", name, lines.Number())
		}
		all = append(all, line)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return all, nil
}

// TextFile is Text for a file, which may be compressed.
func TextFile(ctx context.Context, path string) ([]string, error) {
	f, err := open(ctx, location{path: path})
	if err != nil {
		return nil, err
	}
	defer f.close()
	return Text(f.name, f)
}
