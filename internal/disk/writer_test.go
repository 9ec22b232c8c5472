package disk_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"chorus/internal/disk"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A crashing disk fails every change once it has none left.
type crashing struct {
	disk.FS
	noExchange bool
	left       int
}

func (c *crashing) do(change func() error) error {
	if c.left--; c.left < 0 {
		return syscall.EIO
	}
	return change()
}

func (c *crashing) Rename(from, to string) error {
	return c.do(func() error { return c.FS.Rename(from, to) })
}
func (c *crashing) RemoveAll(path string) error {
	return c.do(func() error { return c.FS.RemoveAll(path) })
}
func (c *crashing) SyncDir(path string) error {
	return c.do(func() error { return c.FS.SyncDir(path) })
}

func (c *crashing) Exchange(a, b string) error {
	if c.noExchange {
		return errors.ErrUnsupported
	}
	return c.do(func() error { return c.FS.Exchange(a, b) })
}

func TestCrashAtEveryRenameLeavesTheOldOrTheNew(t *testing.T) {
	write := func(w disk.Writer, version string) error {
		content := disk.Bytes([]byte(version))
		return errors.Join(w.WriteFile("file", 0, content), w.WriteFolder("inner/folder", func(dir string) error {
			return disk.Create(w, dir+"/file", 0, content)
		}))
	}
	for _, noExchange := range []bool{false, true} {
		for at, err := 0, error(syscall.EIO); err != nil; at++ {
			d := &crashing{disk.System, noExchange, math.MaxInt}
			w := disk.Writer{FS: d, Root: t.TempDir(), Staging: t.TempDir()}
			check(write(w, "old"))
			d.left = at
			err = write(w, "new")
			var folder []byte
			check(disk.ReadFolder(w.Path("inner/folder"), func(dir string) (err error) {
				folder, err = os.ReadFile(dir + "/file")
				return err
			}))
			d.left = math.MaxInt
			check(w.Settle("inner/folder"))
			got := fmt.Sprintf("%s %s %s", must(os.ReadFile(w.Path("file"))), folder, must(os.ReadFile(w.Path("inner/folder/file"))))
			if got != "new new new" && (err == nil || got != "old old old" && got != "new old old") || err == nil && at == 0 {
				t.Fatalf("a crash at call %d gave %v, and left %s", at, err, got)
			}
			if left := must(os.ReadDir(w.Path("inner"))); len(left) != 1 {
				t.Fatalf("a crash at call %d left %v", at, left)
			}
		}
	}
}

func TestReadJSONTellsNewerFromDamaged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for stored, want := range map[string]string{
		`{"version": 2, "n": "other"}`: "use a newer Chorus", `{"version": 1, "n": "other"}`: "is damaged", `{"n": 1`: "is damaged", ``: "is damaged",
	} {
		check(os.WriteFile(path, []byte(stored), 0o600))
		if err := disk.ReadJSON(path, 1, &struct{ N int }{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}
