package read

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// walk lists the files below a folder, and those of the archives among them.
type walk struct {
	ctx      context.Context
	input    Input
	seen     map[string]bool // what links lead to: locale folders link old names to their catalogues
	files    []location
	unusable []string // broken links, pipes and devices
}

func (w *walk) folder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// What several names lead to is listed under its own.
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int {
		return count(a.Type()&os.ModeSymlink != 0) - count(b.Type()&os.ModeSymlink != 0)
	})
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil, !info.IsDir() && !info.Mode().IsRegular():
			w.unusable = append(w.unusable, path)
		case w.isRepeat(path):
		case !info.IsDir():
			if err := w.file(location{path: path, found: info}); err != nil {
				return err
			}
		case !isOurOwn(path):
			if err := w.folder(path); err != nil {
				return err
			}
		}
	}
	return w.ctx.Err()
}

func (w *walk) file(l location) error {
	if slices.Contains(archiveExtensions, extension(l.path)) {
		if inside, isArchive, err := w.input.listArchive(w.ctx, l); isArchive || err != nil {
			w.files = append(w.files, inside...)
			return err
		}
	}
	w.files = append(w.files, l)
	return nil
}

func (w *walk) isRepeat(path string) bool {
	target, _ := filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(target); err == nil {
		target = resolved
	}
	defer func() { w.seen[target] = true }()
	return w.seen[target]
}

// isOurOwn finds prepared data, a model or a run, which may well lie beside the text that it was made from.
func isOurOwn(dir string) bool {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	return has("source.spm") && has("manifest.json") || has("terms/1") || has("terms") && has("run.yaml")
}
