package route

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

type filterCase struct {
	syntax                api.Syntax
	filter, topic, answer string
}

func readCases(t testing.TB, name string) []filterCase {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var cases []filterCase
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		f := strings.Split(strings.TrimSuffix(line, "\r"), "\t")
		cases = append(cases, filterCase{api.Syntax(f[0]), f[1], f[2], f[3]})
	}
	return cases
}

func compile(t testing.TB, syntax api.Syntax, filters ...string) *Selector {
	t.Helper()
	s, err := Compile(Spec{Filters: filters, Syntax: syntax, AllowGlob: true})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryListedCase(t *testing.T) {
	for _, c := range append(readCases(t, "filters.tsv"), readCases(t, "globs.tsv")...) {
		s, err := Compile(Spec{Filters: []string{c.filter}, Syntax: c.syntax, AllowGlob: true})
		if invalid := c.answer == "invalid"; invalid != errors.Is(err, api.ErrInvalid) {
			t.Errorf("%v: Compile gave %v", c, err)
		}
		if err != nil {
			continue
		}
		var index Index[int]
		index.Add(s, 1)
		alone, indexed := s.MatchesTopic(c.topic), len(index.Match(c.topic, nil)) == 1
		if want := c.answer == "match"; alone != want || indexed != want {
			t.Errorf("%v: the selector says %v and the index %v", c, alone, indexed)
		}
	}
}

// A matcher that backtracks over every star would never return from this.
func TestManyStarsDoNotBlowUp(t *testing.T) {
	s := compile(t, SyntaxGlob, strings.Repeat("a*", 1000)+"b")
	topic := strings.Repeat("a", 4000)
	if s.MatchesTopic(topic) || !s.MatchesTopic(topic+"b") {
		t.Error("want a match only with the final b")
	}
}
