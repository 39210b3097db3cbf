//go:build unix

package guide

import (
	"regexp"
	"strings"
	"testing"
)

// A block is fenced code, with the text that leads up to it.
type block struct {
	lead, language, file, code string
}

var fenced = regexp.MustCompile("(?ms)(.*?)^```(\\w*) ?(\\S*)\n(.*?)^```$")

func blocks(page string) (all []block) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		all = append(all, block{lead: strings.Join(strings.Fields(match[1]), " "), language: match[2], file: match[3], code: match[4]})
	}
	return all
}

// A step is a command of a console block, and what the page shows below it.
type step struct {
	command string
	output  []string
}

func steps(code string) (all []step) {
	for text := range strings.SplitSeq(strings.TrimPrefix(code, "$ "), "\n$ ") {
		lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
		all = append(all, step{command: lines[0], output: lines[1:]})
	}
	return all
}

// matches reports whether a printed line is the one that the page shows.
func matches(shown, printed string) bool {
	pattern := regexp.QuoteMeta(strings.Join(strings.Fields(shown), " "))
	pattern = "^" + strings.ReplaceAll(pattern, "…", `\S+`) + "$"
	return regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(printed), " "))
}

func TestOnlyGapsAndAnEllipsisMayDiffer(t *testing.T) {
	for printed, want := range map[string]bool{
		"sent c4b to [1] queue":     true,
		"sent   c4b  to [1] queue ": true,
		"sent c4b to [2] queue":     false,
		"sent c4b to 1 queue":       false,
		"sent to [1] queue":         false,
		"sent c4b not to [1] queue": false,
		"sent c4b to [1] queues":    false,
	} {
		if got := matches("sent … to [1] queue", printed); got != want {
			t.Errorf("%q matches: %v, want %v", printed, got, want)
		}
	}
}
