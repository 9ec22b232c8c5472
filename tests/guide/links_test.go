package guide

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"chorus/tests/fixture"
)

const (
	repository = "../.."
	index      = "docs/README.md"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	namedPage   = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)
)

// TestLinks checks the relative links of every Markdown file, and the pages that any other source file names.
func TestLinks(t *testing.T) {
	for _, file := range projectFiles(t) {
		for _, target := range deadTargets(t, os.DirFS(repository), file) {
			t.Errorf("%s points to %s, which does not exist", file, target)
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	listed := targets(t, os.DirFS(repository), index)
	for _, file := range projectFiles(t) {
		if strings.HasPrefix(file, "docs/") && path.Ext(file) == ".md" && file != index && !slices.Contains(listed, file) {
			t.Errorf("%s does not link to %s", index, file)
		}
	}
}

func TestDeadTargetsAreFound(t *testing.T) {
	const docs = "docs/" // kept apart from the names, so that TestLinks does not look for these pages
	files := fstest.MapFS{
		docs + "a.md":     {Data: []byte("# The `--lm` flag: why?\n## Twice\n## Twice\n```sh\n# Comment\n[x](fenced.md)\n```\n`[x](span.md)`")},
		docs + "sub/b.md": {Data: []byte("# B\n[x](#b) [x](#c) [x](../a.md#the---lm-flag-why) [x](../a.md#twice-1) [x](../a.md#comment) ![x](b.png) [x](https://example.org/c.md)")},
		"Makefile":        {Data: []byte("# See " + docs + "a.md#twice, and " + docs + "b.md.")},
	}
	for file, want := range map[string][]string{
		docs + "a.md":     nil,
		docs + "sub/b.md": {docs + "sub/b.md#c", docs + "a.md#comment", docs + "sub/b.png"},
		"Makefile":        {docs + "b.md"},
	} {
		if got := deadTargets(t, files, file); !slices.Equal(got, want) {
			t.Errorf("%s has the dead targets %q, want %q", file, got, want)
		}
	}
}

// projectFiles lists the text that people write. It asks git, so as to leave out what is built or downloaded.
func projectFiles(t *testing.T) []string {
	list, err := exec.CommandContext(t.Context(), "git", "-C", repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard",
		"*.md", "*.go", "*.proto", "*.sh", "*.py", "*.yml", "*.yaml", "*Makefile", ".ci").Output()
	fixture.Must(t, err)
	files := slices.DeleteFunc(strings.Split(string(list), "\x00"), func(file string) bool {
		_, err := fs.Stat(os.DirFS(repository), file) // git lists a deleted file until that is staged
		return err != nil
	})
	if !slices.Contains(files, index) {
		t.Fatalf("git does not list %s", index)
	}
	return files
}

func deadTargets(t *testing.T, files fs.FS, file string) []string {
	return slices.DeleteFunc(targets(t, files, file), func(target string) bool {
		page, anchor, _ := strings.Cut(target, "#")
		_, err := fs.Stat(files, page)
		return err == nil && (anchor == "" || slices.Contains(anchors(prose(t, files, page)), anchor))
	})
}

// targets returns what a file points to, as paths from the top of the repository with their anchors.
func targets(t *testing.T, files fs.FS, file string) (found []string) {
	if path.Ext(file) != ".md" {
		text, err := fs.ReadFile(files, file)
		fixture.Must(t, err)
		return namedPage.FindAllString(string(text), -1)
	}
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, files, file), ""), -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "#"):
			found = append(found, file+target)
		case !strings.Contains(target, "://"):
			found = append(found, path.Join(path.Dir(file), target))
		}
	}
	return found
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, files fs.FS, page string) string {
	text, err := fs.ReadFile(files, page)
	fixture.Must(t, err)
	return fencedBlock.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(text string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
