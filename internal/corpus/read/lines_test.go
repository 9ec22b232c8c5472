package read

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func allLines(l *Lines) (lines []string) {
	for line, ok := l.Next(); ok; line, ok = l.Next() {
		lines = append(lines, line)
	}
	return lines
}

func TestLinesSplitAtLFAlone(t *testing.T) {
	for text, want := range map[string][]string{
		"":                            nil,
		"\ufeff":                      nil,
		"\n":                          {""},
		"a\n\nb":                      {"a", "", "b"},
		"\ufeffa\r\n\ufeffb\r\r\n":    {"a", "\ufeffb\r"},
		"a\rb\x00c\u2028d\v\xff\ne\n": {"a\rb\x00c\u2028d\v\xff", "e"},
	} {
		l := NewLines(iotest.OneByteReader(strings.NewReader(text)), MaxLineBytes)
		if got := allLines(l); !slices.Equal(got, want) || l.Err() != nil || l.Number() != int64(len(want)) {
			t.Errorf("%q gives %q, %v, want %q", text, got, l.Err(), want)
		}
	}
}

func TestLineLimit(t *testing.T) {
	longest := strings.Repeat("x", MaxLineBytes)
	for _, excess := range []string{"x", "x\n", longest} {
		l := NewLines(strings.NewReader("\ufeff"+longest+"\r\n"+longest+excess), MaxLineBytes)
		if got := allLines(l); len(got) != 1 || got[0] != longest {
			t.Errorf("got %d lines, want the first", len(got))
		}
		wantError(t, l.Err(), "line 2 is longer")
	}
}

func TestAFailedReadGivesNoPartOfALine(t *testing.T) {
	broken := errors.New("broken")
	l := NewLines(io.MultiReader(strings.NewReader("a\nhalf"), iotest.ErrReader(broken)), MaxLineBytes)
	if got := allLines(l); !slices.Equal(got, []string{"a"}) || !errors.Is(l.Err(), broken) {
		t.Errorf("got %q, %v", got, l.Err())
	}
}

func TestLinesDoNotWaitForMoreThanOne(t *testing.T) {
	r, w := io.Pipe()
	defer func() { _ = w.Close() }()
	go func() {
		_, _ = io.WriteString(w, "\n")
		_, _ = io.WriteString(w, "a\nb\nhalf")
	}()
	l := NewLines(r, MaxLineBytes)
	for _, want := range []string{"", "a", "b"} {
		if got, ok := l.Next(); !ok || got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
