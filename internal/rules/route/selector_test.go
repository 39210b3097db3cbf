package route

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/selector"
)

var limits = api.Limits{TopicBytes: 200, TopicLevels: 8, Filters: 3, HeaderBytes: 20, NameBytes: 5}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestRefusalsNameTheCauseAndTheRemedy(t *testing.T) {
	one := func(filter string) Spec { return Spec{Filters: []string{filter}} }
	for _, c := range []struct {
		spec Spec
		kind error
		text string
	}{
		{Spec{}, nil, ""},
		{one("a/>/b"), api.ErrInvalid, `filter "a/>/b": ">" must be the whole last level`},
		{one("a/b#"), api.ErrInvalid, `as in "a/#"`},
		{one("a/b**"), api.ErrInvalid, `"*" must be`},
		{one("c++"), api.ErrInvalid, "use syntax exact"},
		{Spec{Filters: []string{">", "!a/*x"}}, api.ErrInvalid, `"!a/*x"`},
		{one(""), api.ErrInvalid, "empty"},
		{one("!"), api.ErrInvalid, "write a pattern after it"},
		{one("!a"), api.ErrInvalid, `"!a" only excludes`},
		{one("a\x00"), api.ErrInvalid, `"a\x00" has a NUL`},
		{one("a\xff"), api.ErrInvalid, "UTF-8"},
		{Spec{Syntax: "regex"}, api.ErrInvalid, "use auto, smf"},
		{Spec{Syntax: SyntaxGlob}, api.ErrInvalid, "unknown filter syntax"},
		{Spec{MatchHeaders: api.HeaderMatch{"type": nil}}, api.ErrInvalid, `"type" lists no value`},
		{Spec{Filters: []string{"", "b", "c", "d"}}, api.ErrTooLarge, "limit of 3"},
		{one(strings.Repeat("#", 201)), api.ErrTooLarge, "limit of 200"},
		{one(strings.Repeat("/", 8)), api.ErrTooLarge, "9 levels"},
		{Spec{MatchHeaders: api.HeaderMatch{"type": make([]string, 17)}}, api.ErrTooLarge, "limit of 20"},
		{Spec{ExcludeFrom: "sender"}, api.ErrTooLarge, "exclude_from"},
	} {
		wantError(t, c.spec.Check(limits), c.kind, c.text)
	}
}

func TestCheckTopic(t *testing.T) {
	for _, topic := range []string{"a", "a/+/#/*", "température", strings.Repeat("/", 7), strings.Repeat("a", 200)} {
		wantError(t, CheckTopic(topic, limits), nil, "")
	}
	wantError(t, CheckTopic("", limits), api.ErrInvalid, "empty")
	wantError(t, CheckTopic("a\x00b", limits), api.ErrInvalid, "NUL")
	wantError(t, CheckTopic("a\xc3", limits), api.ErrInvalid, "UTF-8")
	wantError(t, CheckTopic(strings.Repeat("/", 8), limits), api.ErrTooLarge, "9 levels")
	wantError(t, CheckTopic(strings.Repeat("a", 1<<20), limits), api.ErrTooLarge, `a"... has 1048576 bytes`)
}

func TestExplainNamesTheRuleThatDecides(t *testing.T) {
	s, err := Compile(Spec{
		Filters:      []string{"!a/test", "a/*", "b"},
		MatchHeaders: api.HeaderMatch{"type": {"paid", "new"}},
		ExcludeFrom:  "me",
	})
	if err != nil {
		t.Fatal(err)
	}
	paid, lost := api.Header{Key: "type", Value: "paid"}, api.Header{Key: "type", Value: "lost"}
	for _, c := range []struct {
		topic   string
		headers api.Headers
		from    string
		matches bool
		reason  string
	}{
		{"a/x", api.Headers{paid}, "", true, `filter "a/*" matches`},
		{"b", api.Headers{lost, paid}, "you", true, `filter "b" matches`},
		{"c", api.Headers{paid}, "", false, `no filter matches "c" (it has "a/*", "b")`},
		{"a/test", api.Headers{paid}, "", false, `filter "a/*" matches, but "!a/test" excludes the topic`},
		{"b", nil, "", false, `filter "b" matches, but header "type" is missing and must be one of "new", "paid"`},
		{"b", api.Headers{lost}, "", false, `filter "b" matches, but header "type" is "lost" and must be one of "new", "paid"`},
		{"b", api.Headers{paid}, "me", false, `filter "b" matches, but messages from "me" are left out`},
	} {
		m := &selector.Message{Topic: c.topic, Headers: c.headers, From: c.from}
		matches, reason := s.Explain(m)
		if matches != c.matches || reason != c.reason || matches != (s.MatchesTopic(c.topic) && s.Admits(m)) {
			t.Errorf("%+v: got %v, %s", c, matches, reason)
		}
	}
}

func TestNoFiltersMatchNothing(t *testing.T) {
	s := compile(t, api.SyntaxAuto)
	if matches, reason := s.Explain(&selector.Message{Topic: "a"}); matches || s.MatchesTopic("a") || reason != "it has no filters" {
		t.Errorf("got %v, %s", matches, reason)
	}
}

func TestManyExclusionsActAsFewDo(t *testing.T) {
	filters := []string{">"}
	for i := range 2 * maxScannedExclusions {
		filters = append(filters, fmt.Sprintf("!a/%d/#", i))
	}
	s := compile(t, api.SyntaxAuto, filters...)
	if s.MatchesTopic("a/7/x") || !s.MatchesTopic("a/777/x") || !s.Admits(new(selector.Message)) {
		t.Error("want a/7/x alone left out, and no condition")
	}
}
