package manual

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var root = flag.String("root", "../../..", "the `folder` that has README.md and docs")

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("(?s)``.+?``|`[^`]+`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?m)^\[[^\]]+\]: +(\S+)|\b(?:href|src)="([^"]+)"`)
	scheme      = regexp.MustCompile(`^[a-z]+:`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*\S)`)
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN_ -]`)
)

// blank takes code out of a page, and leaves the other lines their numbers.
func blank(page string, code *regexp.Regexp) string {
	return code.ReplaceAllStringFunc(page, func(found string) string { return strings.Repeat("\n", strings.Count(found, "\n")) })
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(blank(page, fencedCode), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if earlier := seen[name]; earlier > 0 {
			names = append(names, fmt.Sprintf("%s-%d", name, earlier))
		} else {
			names = append(names, name)
		}
		seen[name]++
	}
	return names
}

// leadsSomewhere tells whether a relative link on the page from has its file and its heading.
func leadsSomewhere(files fs.FS, from, target string) bool {
	file, anchor, _ := strings.Cut(target, "#")
	name := from
	if file != "" {
		name = path.Join(path.Dir(from), file)
	}
	if anchor == "" || path.Ext(name) != ".md" {
		_, err := fs.Stat(files, name)
		return err == nil
	}
	page, err := fs.ReadFile(files, name)
	return err == nil && slices.Contains(anchors(string(page)), anchor)
}

// deadLinks follows every relative link of every page, and returns the dead ones as "page:line: target".
func deadLinks(t *testing.T, files fs.FS) (dead []string, followed int) {
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", ".venv", "data", "dist", "licenses", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if path.Ext(name) != ".md" {
			return nil
		}
		page, err := fs.ReadFile(files, name)
		prose := blank(blank(string(page), fencedCode), inlineCode)
		for _, at := range link.FindAllStringSubmatchIndex(prose, -1) {
			target := string(link.ExpandString(nil, "$1$2$3", prose, at))
			if scheme.MatchString(target) {
				continue
			}
			followed++
			if !leadsSomewhere(files, name, target) {
				dead = append(dead, fmt.Sprintf("%s:%d: %s", name, 1+strings.Count(prose[:at[0]], "\n"), target))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return dead, followed
}

func TestTheManualHasNoDeadLinks(t *testing.T) {
	dead, followed := deadLinks(t, os.DirFS(*root))
	if followed == 0 {
		t.Fatalf("%s has no pages with links", *root)
	}
	for _, where := range dead {
		t.Errorf("%s leads nowhere", where)
	}
}

func TestDeadLinksAreFound(t *testing.T) {
	dead, _ := deadLinks(t, fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs) [b](docs/a.md#3-use-max_bytes-now) [c](docs/a.md#twice-1) [d](#top) [e](https://example.com/x)\n" +
			"`f[T](code)`\n```go\ng[T](code)\n```\n" +
			"[`h`](docs/b.md) [i](docs/a.md#comment) ![j](j.png) <img src=\"k.png\">\n")},
		"docs/a.md": {Data: []byte("## 3. Use `max_bytes`, [now](../README.md)\n## Twice\n## Twice\n```sh\n# comment\n```\n[l](#top)\n\n[m]: ../../README.md\n")},
	})
	want := []string{
		"README.md:7: docs/b.md", "README.md:7: docs/a.md#comment", "README.md:7: j.png", "README.md:7: k.png",
		"docs/a.md:7: #top", "docs/a.md:9: ../../README.md",
	}
	if !slices.Equal(dead, want) {
		t.Errorf("found %q", dead)
	}
}
