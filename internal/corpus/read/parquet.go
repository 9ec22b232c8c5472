package read

import (
	"errors"
	"io"
	"os"

	"github.com/parquet-go/parquet-go"
)

// readParquet reads rows as JSON records are read, so nested columns such as translation.en are fields.
func (c Corpus) readParquet(f *file, out *collector) (err error) {
	defer catchDamage("Parquet", &err)
	whole, err := c.seekable(f)
	if err != nil {
		return err
	}
	defer func() { _ = whole.Close() }() // it was only read
	found, err := whole.Stat()
	if err != nil {
		return err
	}
	contents, err := parquet.OpenFile(whole, found.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return explainDamage("Parquet", err)
	}
	rows := parquet.NewReader(contents, withoutMedia(contents))
	defer func() { _ = rows.Close() }()
	err = c.readRecords(func(yield func(record) bool) {
		for i := range contents.NumRows() {
			row := map[string]any{}
			if err := rows.Read(&row); err != nil {
				out.fail(f.failed(explainDamage("Parquet", err)))
				return
			}
			if !yield(record{number: i + 1, value: withPlainMaps(row)}) {
				return
			}
		}
	}, out)
	if err == nil && hasChanged(whole, found) {
		return errChanged
	}
	return err
}

// withPlainMaps turns a row's maps of strings into objects as JSON has them.
func withPlainMaps(row map[string]any) map[string]any {
	for name, value := range row {
		if texts, isMap := value.(map[string]string); isMap {
			fields := map[string]any{}
			for key, text := range texts {
				fields[key] = text
			}
			row[name] = fields
		}
	}
	return row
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
	if l := c.source; l.entry == nil && l.found != nil && l.found.Mode().IsRegular() && startsWith(l.path, parquetMagic) {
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
