package run

import (
	"os"
	"path/filepath"
	"testing"

	"chorus/internal/disk"
)

func TestAModelIsAsPrivateAsItsInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	check(os.WriteFile("secret", nil, 0o600))
	check(os.MkdirAll("taken/inner", 0o755))
	check(os.Chmod("taken", 0o755))
	for _, dir := range []string{"model", "failed", "taken"} {
		tidy := RemoveIfUnused(dir)
		if check(KeepPrivate(dir, "secret")); dir == "model" {
			check(disk.WriteOutputFolder(dir, func(staged string) error {
				return os.WriteFile(filepath.Join(staged, "weights"), nil, 0o666)
			}))
		}
		tidy()
	}
	for path, want := range map[string]os.FileMode{"model": 0o700, "model/weights": 0o600, "taken": 0o755} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v", path, info, err)
		}
	}
	if disk.Exists("failed") {
		t.Error("an empty folder is left")
	}
}
