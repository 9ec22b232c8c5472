package launch

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestTextThatShrinksIsAnError(t *testing.T) {
	const line, lines = "One more line.\n", 100_000 // more than is buffered
	text := MonolingualText{Path: filepath.Join(t.TempDir(), "text.en")}
	if err := os.WriteFile(text.Path, []byte(strings.Repeat(line, lines)), 0o600); err != nil {
		t.Fatal(err)
	}
	shrink := sync.OnceValue(func() error { return os.Truncate(text.Path, int64(len(line)*lines/2)) })
	err := text.each(t.Context(), "en", "zh", func(string) {}, func(string) error { return shrink() })
	if err == nil || !strings.Contains(err.Error(), "changed while it was read") {
		t.Errorf("got %v", err)
	}
}
