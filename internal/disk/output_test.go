package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chorus/internal/disk"
	"chorus/internal/private"
)

func TestOutputFolderFollowsALinkToAnEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("real", 0o777), os.Symlink("real", "link")); err != nil {
		t.Fatal(err)
	}
	err := disk.WriteOutputFolder("link/", func(staged string) error {
		return os.WriteFile(filepath.Join(staged, "file"), []byte("whole"), 0o666)
	})
	if err != nil {
		t.Fatal(err)
	}
	if text, target := must(os.ReadFile("real/file")), must(os.Readlink("link")); string(text) != "whole" || target != "real" {
		t.Errorf("the file holds %q, and the link leads to %q", text, target)
	}
}

func TestOutputFolderRefusesBeforeTheWork(t *testing.T) {
	current, links := t.TempDir(), t.TempDir()
	t.Chdir(current)
	if err := errors.Join(os.Symlink(current, links+"/here"), os.Symlink("absent", links+"/broken")); err != nil {
		t.Fatal(err)
	}
	const isCurrent = "is the current folder"
	for dir, want := range map[string]string{
		".": isCurrent, "absent/..": isCurrent, current: isCurrent, links + "/here": isCurrent, links + "/broken": "does not exist",
	} {
		err := disk.WriteOutputFolder(dir, func(string) error { return errors.New("the work began") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, and not %q", dir, err, want)
		}
	}
}

func TestOutputKeepsTheOldModeAndLinkButWriteFileDoesNot(t *testing.T) {
	t.Chdir(t.TempDir())
	check(errors.Join(os.WriteFile("real", []byte("old"), 0o600), os.Chmod("real", 0o664), os.Symlink("real", "link")))
	check(disk.WriteOutput("link", 0o007, disk.Bytes([]byte("new"))))
	check(disk.WriteFile("link", private.OwnerOnly, disk.Bytes([]byte("secret"))))
	for name, want := range map[string]struct {
		text string
		mode os.FileMode
	}{"real": {"new", 0o660}, "link": {"secret", 0o600}} {
		if text, mode := string(must(os.ReadFile(name))), must(os.Lstat(name)).Mode(); text != want.text || mode != want.mode {
			t.Errorf("%s holds %q, with mode %v", name, text, mode)
		}
	}
}

func TestPublishReplacesOnlyAnEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"first", "second"} {
		check(errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/file", []byte(dir), 0o644)))
	}
	check(errors.Join(os.Mkdir("result", 0o700), disk.Publish("first", "result", 0)))
	if err := disk.Publish("second", "result", 0); !errors.Is(err, os.ErrExist) {
		t.Errorf("publishing over a result gave %v", err)
	}
	if text, mode := string(must(os.ReadFile("result/file"))), must(os.Stat("result/file")).Mode(); text != "first" || mode != 0o600 {
		t.Errorf("the file holds %q, with mode %v", text, mode)
	}
}
