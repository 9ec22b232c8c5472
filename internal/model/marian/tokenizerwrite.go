package marian

import (
	"encoding/json"
	"fmt"
	"unicode/utf16"

	"chorus/internal/corpus/vocab"
	"chorus/internal/disk"
)

// WriteTokenizer writes the files of a MarianTokenizer into a folder that exists. Its one vocab.json has the
// source's pieces, then those that only the target has, and <pad> last.
func WriteTokenizer(dir string, pair vocab.Pair) (Tokenizer, error) {
	var names []string
	rows := map[string]int32{}
	place := func(v *vocab.Vocabulary) []int32 {
		placed := make([]int32, v.Size())
		for id := range placed {
			name := v.Piece(int32(id))
			if _, ok := rows[name]; !ok {
				rows[name], names = int32(len(names)), append(names, name)
			}
			placed[id] = rows[name]
		}
		return placed
	}
	t := Tokenizer{Pair: pair, SourceRows: place(pair.Source), TargetRows: place(pair.Target)}
	t.SourcePad, t.TargetPad = int32(len(names)), int32(len(names))
	names = append(names, vocab.PadName)
	t.SourceSize, t.TargetSize = len(names), len(names)

	source, _ := pair.Source.Export()
	target, conventions := pair.Target.Export()
	config, err := json.MarshalIndent(tokenizerConfig{
		Class: "MarianTokenizer", From: languageName(pair.From), To: languageName(pair.To),
		PlainSpecials: conventions.PlainSpecials, TidySpaces: conventions.TidySpaces,
		EOS: vocab.EOSName, Unknown: vocab.UnknownName, Pad: vocab.PadName,
	}, "", "  ")
	if err != nil {
		return Tokenizer{}, err
	}
	for name, data := range map[string][]byte{
		vocab.SourceFile: source, vocab.TargetFile: target, tokenIDsFile: marshalTokenIDs(names), tokenizerConfigFile: append(config, '\n'),
	} {
		if err := create(dir, name, disk.Bytes(data)); err != nil {
			return Tokenizer{}, err
		}
	}
	return t, nil
}

// marshalTokenIDs writes ASCII alone, since transformers reads vocab.json in the encoding of the locale.
func marshalTokenIDs(names []string) []byte {
	var data []byte
	separator := "{"
	for id, name := range names {
		data = append(data, separator+"\n  \""...)
		for _, unit := range utf16.Encode([]rune(name)) {
			if unit < ' ' || unit > '~' || unit == '"' || unit == '\\' {
				data = fmt.Appendf(data, `\u%04x`, unit)
			} else {
				data = append(data, byte(unit))
			}
		}
		data, separator = fmt.Appendf(data, `": %d`, id), ","
	}
	return append(data, "\n}\n"...)
}
