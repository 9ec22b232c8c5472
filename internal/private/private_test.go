package private

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	if must(t, err); info.Mode().Perm() != want {
		t.Errorf("%s has the mode %v, want %v", path, info.Mode().Perm(), want)
	}
}

func TestTheMostPrivateInputDecides(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0))
	must(t, os.MkdirAll("open/inner", 0o755))
	must(t, os.Mkdir("shut", 0o700))
	must(t, os.Symlink("..", "open/inner/loop"))
	must(t, syscall.Mkfifo("pipe", 0o600))
	for path, mode := range map[string]fs.FileMode{"all": 0o444, "team": 0o640, "own": 0o600, "open/.key": 0o600, "open/admin.key": 0o600, "open/inner/team": 0o660, "shut/all": 0o644} {
		must(t, os.WriteFile(path, nil, mode))
	}
	for path, want := range map[string]Denied{"all": 0, "": 0, os.DevNull: 0, "pipe": OwnerOnly, "team": others, "open": others, "own": group | others, "shut": group | others} {
		if got := Of("new/out", "all", path); got != want {
			t.Errorf("%s denies %o, want %o", path, got, want)
		}
	}
	info, err := os.Stat("team")
	if must(t, err); ofFile(info, gidOf(info)+1) != group|others {
		t.Error("another group may read what only this one could")
	}
}

func TestTheFoldersAboveAnInputCount(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0))
	for dir, mode := range map[string]fs.FileMode{"shut": 0o700, "team": 0o750, "unlisted": 0o711, "open": 0o755} {
		must(t, os.Mkdir(dir, mode))
		must(t, os.Mkdir(dir+"/inner", 0o755))
		must(t, os.WriteFile(dir+"/inner/text", nil, 0o644))
	}
	for link, target := range map[string]string{"open/in": "../shut/inner/text", "shut/out": "../open/inner", "shut/broken": "../new"} {
		must(t, os.Symlink(target, link))
	}
	for _, c := range []struct {
		output, input string
		want          Denied
	}{
		{"new", "shut/inner/text", OwnerOnly},
		{"new", "shut/inner", OwnerOnly},
		{"new", "team/inner/text", others},
		{"new", "unlisted/inner/text", 0},
		{"new", "open/in", OwnerOnly},
		{"new", "open", OwnerOnly},
		{"new", "shut/out/text", 0},
		{"shut/new/data", "shut/inner/text", 0},
		{"shut/out/new", "shut/inner/text", OwnerOnly},
		{"shut/broken", "shut/inner/text", OwnerOnly},
	} {
		if got := Of(c.output, c.input); got != c.want {
			t.Errorf("%s denies %o to %s, want %o", c.input, got, c.output, c.want)
		}
	}
	t.Chdir("shut/inner")
	if got := Of("../../new", "text"); got != OwnerOnly {
		t.Errorf("from inside, the folder denies %o", got)
	}
}

func TestResultsLoseOnlyWhatIsDenied(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o022))
	must(t, others.MakeFolder("a/new/"))
	must(t, os.WriteFile("a/new/old", nil, 0o666))
	must(t, os.WriteFile("outside", nil, 0o666))
	must(t, os.Symlink("../../outside", "a/new/link"))
	wantMode(t, "a", 0o755)
	wantMode(t, "a/new", 0o750)
	for _, path := range []string{"a/new/old", "a/new/fresh"} {
		file, err := others.OpenFile(path, os.O_WRONLY|os.O_CREATE)
		must(t, err)
		must(t, file.Close())
		wantMode(t, path, 0o640)
	}
	must(t, (group | others).Apply("a"))
	wantMode(t, "a/new", 0o700)
	wantMode(t, "a/new/old", 0o600)
	wantMode(t, "outside", 0o644)
}
