package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
)

const olderPairs, newerPairs = "zh\ten\tscore\tdocument\n旧\told\t0.9\ta\n", "zh\ten\tscore\tdocument\n新\tnew\t0.9\ta\n"

func putAlignFile(t *testing.T, name, text string, mode fs.FileMode) {
	t.Helper()
	if err := errors.Join(os.WriteFile(name, []byte(text), 0o600), os.Chmod(name, mode)); err != nil {
		t.Fatal(err)
	}
}

func expectAlignFile(t *testing.T, name, want string, mode fs.FileMode) {
	t.Helper()
	text, readErr := os.ReadFile(name)
	info, statErr := os.Lstat(name)
	if err := errors.Join(readErr, statErr); err != nil {
		t.Fatal(err)
	}
	if string(text) != want || info.Mode() != mode {
		t.Errorf("%s has the mode %v and %q, want %v and %q", name, info.Mode(), text, mode, want)
	}
}

func writeNewerPairs(out io.Writer) error {
	_, err := io.WriteString(out, newerPairs)
	return err
}

func TestAlignWritesThroughALinkOnlyWhenItSucceeds(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.MkdirAll("a/b", 0o700), os.Symlink("a/b", "linked"), os.Symlink("../pairs.tsv", "a/b/link")); err != nil {
		t.Fatal(err)
	}
	if err := writeAligned("linked/link", nil, writeNewerPairs); err != nil {
		t.Fatal("a link to no file yet:", err)
	}
	putAlignFile(t, "a/pairs.tsv", olderPairs, 0o664)
	failure := errors.New("no pairs")
	if err := writeAligned("linked/link", nil, func(out io.Writer) error { return errors.Join(writeNewerPairs(out), failure) }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	expectAlignFile(t, "a/pairs.tsv", olderPairs, 0o664)
	if err := writeAligned("linked/link", nil, writeNewerPairs); err != nil {
		t.Fatal(err)
	}
	expectAlignFile(t, "a/pairs.tsv", newerPairs, 0o664)
	if entries, err := os.ReadDir("a"); err != nil || len(entries) != 2 {
		t.Errorf("left %v: %v", entries, err)
	}
}

func TestAlignReplacesOnlyWhatItWrote(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		text    string
		mode    fs.FileMode
		refusal string
	}{
		{olderPairs, 0o600, ""}, {"", 0o640, ""}, {"[0]:[0, 1]\n", 0o600, ""}, {"# a.txt\n[]:[0]\n", 0o600, ""},
		{"旧\told\n", 0o600, "did not write"}, {"# Notes\nMine.\n", 0o600, "did not write"}, {olderPairs, 0o400, "read-only"},
	} {
		putAlignFile(t, "out", c.text, c.mode)
		err, want := writeAligned("out", nil, writeNewerPairs), newerPairs
		if c.refusal != "" {
			want = c.text
		}
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%q gave %v", c.text, err)
		}
		expectAlignFile(t, "out", want, c.mode)
		if err := os.Remove("out"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPairsOfPrivateDocumentsArePrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	t.Chdir(t.TempDir())
	putAlignFile(t, "public", "text", 0o644)
	putAlignFile(t, "secret", "text", 0o600)
	putAlignFile(t, "old", olderPairs, 0o644)
	for name, c := range map[string]struct {
		input string
		mode  fs.FileMode
	}{"open": {"public", 0o644}, "new": {"secret", 0o600}, "old": {"secret", 0o600}} {
		err := writeAligned(name, []string{"public", c.input}, func(out io.Writer) error {
			if info, err := out.(fs.File).Stat(); err != nil || info.Mode() != c.mode {
				t.Errorf("%s is written as %v: %v", name, info, err)
			}
			return writeNewerPairs(out)
		})
		if err != nil {
			t.Fatal(err)
		}
		expectAlignFile(t, name, newerPairs, c.mode)
	}
}
