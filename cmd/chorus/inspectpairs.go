package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"chorus/internal/corpus/store"
)

// storedPair is a line of inspect --pairs --json.
type storedPair struct {
	Set    string `json:"set"`
	Source string `json:"source"`
	Target string `json:"target"`
}

// printPairs prints every pair of prepared data, or of the data that a run prepared for itself.
func printPairs(dir string, asJSON bool) (err error) {
	if own := filepath.Join(dir, "data"); !store.IsData(dir) && store.IsData(own) {
		dir = own
	}
	data, err := store.Open(dir)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(os.Stdout)
	defer func() { err = errors.Join(err, data.Close()) }()
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for i, pairs := range []*store.Pairs{data.Train, data.Dev} {
		for place := range pairs.Len() {
			ids, err := pairs.At(place)
			if err != nil {
				return err
			}
			pair := storedPair{[]string{"train", "dev"}[i], data.Vocabularies.Source.Decode(ids.Source), data.Vocabularies.Target.Decode(ids.Target)}
			if asJSON {
				err = encoder.Encode(pair)
			} else {
				_, err = fmt.Fprintf(out, "%s\t%s\n", asCell(pair.Source), asCell(pair.Target))
			}
			if err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// asCell keeps a side from breaking its row or steering a terminal.
func asCell(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
