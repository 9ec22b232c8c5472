package run

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPublishFolderFollowsALinkToAnEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("real", 0o777), os.Symlink("real", "link")); err != nil {
		t.Fatal(err)
	}
	err := PublishFolder("link/", func(staged string) error {
		return errors.Join(os.Mkdir(staged, 0o777), os.WriteFile(filepath.Join(staged, "file"), []byte("whole"), 0o666))
	})
	if err != nil {
		t.Fatal(err)
	}
	if text, target := must(os.ReadFile("real/file")), must(os.Readlink("link")); string(text) != "whole" || target != "real" {
		t.Errorf("the file holds %q, and the link leads to %q", text, target)
	}
}

func TestPublishFolderRefusesBeforeTheWork(t *testing.T) {
	current, links := t.TempDir(), t.TempDir()
	t.Chdir(current)
	if err := errors.Join(os.Symlink(current, links+"/here"), os.Symlink("absent", links+"/broken")); err != nil {
		t.Fatal(err)
	}
	const isCurrent = "is the current folder"
	for dir, want := range map[string]string{
		".": isCurrent, "absent/..": isCurrent, current: isCurrent, links + "/here": isCurrent, links + "/broken": "does not exist",
	} {
		err := PublishFolder(dir, func(string) error { return errors.New("the work began") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, and not %q", dir, err, want)
		}
	}
}

func TestAModelIsAsPrivateAsItsInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	check(os.WriteFile("secret", nil, 0o600))
	check(os.MkdirAll("taken/inner", 0o755))
	check(os.Chmod("taken", 0o755))
	for _, dir := range []string{"model", "failed", "taken"} {
		tidy := RemoveIfUnused(dir)
		if check(KeepPrivate(dir, "secret")); dir == "model" {
			check(PublishFolder(dir, func(staged string) error {
				return errors.Join(os.Mkdir(staged, 0o777), os.WriteFile(filepath.Join(staged, "weights"), nil, 0o666))
			}))
		}
		tidy()
	}
	for path, want := range map[string]os.FileMode{"model": 0o700, "model/weights": 0o600, "taken": 0o755} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v", path, info, err)
		}
	}
	if exists("failed") {
		t.Error("an empty folder is left")
	}
}
