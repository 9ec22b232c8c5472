package read

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"
)

// readParquet reads rows as JSON records are read, so nested columns such as translation.en are fields.
func (c Corpus) readParquet(f *file, out *collector) (err error) {
	defer catchDamage(f, "Parquet", &err)
	whole, err := c.seekable(f)
	if err != nil {
		return f.failed(err)
	}
	defer func() { _ = whole.Close() }() // it was only read
	found, err := whole.Stat()
	if err != nil {
		return err
	}
	contents, err := parquet.OpenFile(whole, found.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return f.failed(explainDamage("Parquet", err))
	}
	rows := parquet.NewReader(contents, withoutMedia(contents))
	defer func() { _ = rows.Close() }()
	next := func() (any, error) {
		row := map[string]any{}
		if err := rows.Read(&row); err != nil {
			return nil, f.failed(explainDamage("Parquet", err))
		}
		for name, value := range row {
			if texts, isMap := value.(map[string]string); isMap {
				fields := map[string]any{}
				for key, text := range texts {
					fields[key] = text
				}
				row[name] = fields
			}
		}
		return row, nil
	}
	var first []any
	for size := 0; int64(len(first)) < min(contents.NumRows(), windowLines) && size < windowBytes; {
		row, err := next()
		if err != nil {
			return err
		}
		first, size = append(first, row), size+len(asJSON(row))
	}
	if len(first) == 0 {
		return nil
	}
	fields, err := c.findFields(first)
	if err != nil {
		return f.failed(err)
	}
	out.TargetTag = c.targetTagOf(fields.targetKey())
	for i := range contents.NumRows() {
		var row any
		if i < int64(len(first)) {
			row = first[i]
		} else if row, err = next(); err != nil {
			return err
		}
		out.line = i + 1
		if max(len(fields.sides[0].in(row)), len(fields.sides[1].in(row))) > MaxLineBytes {
			return f.failed(fmt.Errorf("row %s is longer than the limit of %d MiB: split it into sentences", withCommas(out.line), MaxLineBytes>>20))
		}
		if err := fields.addValue(row, func() string { return asJSON(row) }, out); err != nil {
			return err
		}
	}
	if hasChanged(whole, found) {
		return f.failed(errChanged)
	}
	return nil
}

func asJSON(row any) string {
	text, _ := json.Marshal(row)
	return string(text)
}

// withoutMedia returns the file's schema less its columns of sound and pictures, whose pages can take gigabytes.
func withoutMedia(contents *parquet.File) *parquet.Schema {
	const mediaBytes = 16 << 10 // for each row, in a column that is not marked as text
	schema, sizes := contents.Schema(), map[string]int64{}
	for _, group := range contents.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			if leaf, ok := schema.Lookup(chunk.MetaData.PathInSchema...); ok && leaf.Node.Type().LogicalType() == nil {
				sizes[chunk.MetaData.PathInSchema[0]] += chunk.MetaData.TotalUncompressedSize
			}
		}
	}
	kept := parquet.Group{}
	for _, column := range schema.Fields() {
		if sizes[column.Name()] <= mediaBytes*contents.NumRows() {
			kept[column.Name()] = column
		}
	}
	if len(kept) == len(schema.Fields()) || len(kept) == 0 {
		return schema
	}
	return parquet.NewSchema(schema.Name(), kept)
}

// seekable returns the corpus's own file or, if that is a pipe, an entry or compressed, a copy of what f gives.
// Parquet has its index at its end.
func (c Corpus) seekable(f *file) (*os.File, error) {
	if l := c.source; l.found != nil && l.found.Mode().IsRegular() && startsWith(l.path, parquetMagic) {
		return os.Open(l.path)
	}
	scratch, err := scratchFile()
	if err != nil {
		return nil, explainScratch(err)
	}
	if _, err := io.Copy(scratch, f); err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	return scratch, nil
}
