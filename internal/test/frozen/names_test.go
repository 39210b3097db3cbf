package frozen

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var release = flag.Bool("release", false, "record today's names in testdata/names, as those of a release")

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func readLines(path string) []string {
	return strings.FieldsFunc(string(must(os.ReadFile(path))), func(r rune) bool { return r == '\n' || r == '\r' })
}

func writeLines(path string, lines []string) {
	ok(os.MkdirAll(filepath.Dir(path), 0o755))
	ok(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// breakingChanges returns the text of each entry under the changelog's "Breaking changes", by its heading.
func breakingChanges() map[string]string {
	entries, inside, heading := map[string]string{}, false, ""
	for _, line := range readLines("../../../CHANGELOG.md") {
		switch title, isEntry := strings.CutPrefix(line, "#### "); {
		case isEntry:
			heading = title
		case strings.HasPrefix(line, "##"):
			inside, heading = line == "### Breaking changes", ""
		}
		if inside && heading != "" {
			entries[heading] += line + "\n"
		}
	}
	return entries
}

func TestEveryBreakHasAGainAndAnUpgradeStep(t *testing.T) {
	entries := breakingChanges()
	if len(entries) == 0 {
		t.Fatal("no breaking change was found: has the changelog's layout changed?")
	}
	for heading, text := range entries {
		for _, part := range []string{"Gain", "Upgrade"} {
			if !regexp.MustCompile(`(?m)^- \*\*` + part + `:\*\* \S`).MatchString(text) {
				t.Errorf("%q in CHANGELOG.md lacks its line \"- **%s:** ...\"", heading, part)
			}
		}
	}
}

func TestReleasedNamesStayOrTheChangelogTellsWhatToDo(t *testing.T) {
	excused, entries := map[string]string{}, breakingChanges()
	for _, line := range readLines("testdata/breaks.txt")[1:] {
		name, heading, _ := strings.Cut(line, "\t")
		excused[name] = heading
	}
	for file, list := range map[string]func(*testing.T) []string{
		"go.txt": goNames, "cli.txt": cliNames, "yaml.txt": yamlNames, "http.txt": httpNames, "resp.txt": respNames,
	} {
		path, today := filepath.Join("testdata", "names", file), slices.Compact(slices.Sorted(slices.Values(list(t))))
		if *release {
			writeLines(path, today)
		}
		for _, name := range readLines(path) {
			if slices.Contains(today, name) {
				continue
			}
			if entries[excused[name]] == "" {
				t.Errorf("gone or changed, so it needs a breaking change in CHANGELOG.md and a line in testdata/breaks.txt: %s", name)
			}
			delete(excused, name)
		}
	}
	for name := range excused {
		t.Errorf("testdata/breaks.txt lists what is not a released name that has gone: %s", name)
	}
}
