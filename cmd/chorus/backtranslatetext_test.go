package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTextThatShrinksIsAnError(t *testing.T) {
	const line, lines = "One more line.\n", 100_000 // more than is buffered
	for _, readBefore := range []int{0, 1} {
		text := monolingualText{path: filepath.Join(t.TempDir(), "text.en")}
		if err := os.WriteFile(text.path, []byte(strings.Repeat(line, lines)), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := text.open(t.Context(), "en", "zh"); err != nil {
			t.Fatal(err)
		}
		read := 0
		shrinkInTime := func() error {
			if read++; read-1 != readBefore {
				return nil
			}
			return os.Truncate(text.path, int64(len(line)*lines/2))
		}
		if err := shrinkInTime(); err != nil {
			t.Fatal(err)
		}
		if err := text.each(t.Context(), func(string) error { return shrinkInTime() }); err == nil || !strings.Contains(err.Error(), "changed while it was read") {
			t.Errorf("after %d lines: got %v", readBefore, err)
		}
	}
}
