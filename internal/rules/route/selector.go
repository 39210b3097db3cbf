// Package route decides which subscribers want a message.
//
// A [Spec] says what one subscriber wants, [Compile] makes a [Selector] of it,
// and an [Index] finds the selectors that match a topic without looking at the
// others. Filters of every syntax share one index.
//
// Matching is by bytes. A selector matches a topic if one of its filters does
// and none of its exclusions, whatever their order, and it matches once however
// many of its filters overlap. Nothing here reads a clock or does I/O, and the
// same calls give the same answers in the same order on every machine.
package route

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/selector"
)

// Spec says what a subscriber wants.
type Spec struct {
	Filters []string
	// Syntax is that of all the filters; "" means auto.
	Syntax       api.Syntax
	MatchHeaders api.HeaderMatch
	ExcludeFrom  string
	// Where is a condition for package selector, and Scope what it may read.
	Where string
	Scope selector.Scope
	// AllowGlob admits [SyntaxGlob], which users cannot ask for by name.
	AllowGlob bool
}

// Selector is a compiled [Spec]. It never changes, so it may be shared.
type Selector struct {
	filters []string
	*vetoes // nil for most selectors, which keeps them small
	syntax  syntax
	inbox   bool
}

// vetoes are the rules that turn away a message which a filter has matched.
type vetoes struct {
	exclusions []string // without their "!"
	// excluded indexes the exclusions, if they are too many to try in turn.
	excluded *Index[struct{}]
	headers  []headerCondition // sorted by name
	from     string
	binding  *bindingVeto
	where    *selector.Condition
	// key is the same for selectors that turn away the same messages.
	key string
}

// vetoKey is "" if the selector turns nothing away.
func (s *Selector) vetoKey() string {
	if s.vetoes == nil {
		return ""
	}
	return s.key
}

type headerCondition struct {
	name   string
	values []string // sorted
}

const maxScannedExclusions = 16

// Check reports the first limit that s passes, or else why it does not compile.
func (s Spec) Check(l api.Limits) error {
	if len(s.Filters) > l.Filters {
		return api.ErrTooLarge.Withf("%d filters are past the limit of %d: cover several with a wildcard", len(s.Filters), l.Filters)
	}
	for _, text := range s.Filters {
		if err := checkSize("filter", text, &l); err != nil {
			return err
		}
	}
	size := 0
	for name, values := range s.MatchHeaders {
		size += len(name)
		for _, value := range values {
			size += max(len(value), 1)
		}
	}
	if size > l.HeaderBytes {
		return api.ErrTooLarge.Withf("header conditions of %d bytes are past the limit of %d: list fewer values", size, l.HeaderBytes)
	}
	if len(s.ExcludeFrom) > l.NameBytes {
		return api.ErrTooLarge.Withf("exclude_from has %d bytes, past the limit of %d for a sender's label: shorten it", len(s.ExcludeFrom), l.NameBytes)
	}
	_, err := Compile(s)
	return err
}

// Compile applies no limits, so that a stored spec still loads after they are
// lowered. The selector keeps the strings of s, but not its slices or its map.
// With no filters it matches nothing.
func Compile(s Spec) (*Selector, error) {
	syntax, err := parseSyntax(s.Syntax, s.AllowGlob)
	if err != nil {
		return nil, err
	}
	compiled := &Selector{syntax: syntax, filters: make([]string, 0, len(s.Filters))}
	var exclusions []string
	for _, text := range s.Filters {
		f, excludes, err := parseFilter(text, syntax)
		switch {
		case err != nil:
			return nil, err
		case excludes:
			exclusions = append(exclusions, f.text)
		default:
			compiled.filters = append(compiled.filters, f.text)
		}
	}
	if len(compiled.filters) == 0 && len(exclusions) > 0 {
		return nil, api.ErrInvalid.Withf(`filter %s only excludes, so nothing would match: add a filter for what you want, such as ">"`, quote(s.Filters[0]))
	}
	headers, err := compileHeaders(s.MatchHeaders)
	if err != nil {
		return nil, err
	}
	where, err := selector.Compile(s.Where, s.Scope)
	if err != nil {
		return nil, err
	}
	if len(exclusions) > 0 || len(headers) > 0 || s.ExcludeFrom != "" || where != nil {
		compiled.vetoes = &vetoes{exclusions: exclusions, headers: headers, from: s.ExcludeFrom, where: where}
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %q", syntax, exclusions, headers, s.ExcludeFrom, s.Where))
		compiled.key = string(sum[:16])
	}
	if len(exclusions) > maxScannedExclusions {
		compiled.excluded = new(Index[struct{}])
		compiled.excluded.Add(&Selector{syntax: syntax, filters: exclusions}, struct{}{})
	}
	return compiled, nil
}

func compileHeaders(match api.HeaderMatch) ([]headerCondition, error) {
	if len(match) == 0 {
		return nil, nil
	}
	conditions := make([]headerCondition, 0, len(match))
	for _, name := range slices.Sorted(maps.Keys(match)) {
		if len(match[name]) == 0 {
			return nil, api.ErrInvalid.Withf("the condition on header %s lists no value, so nothing would match: list one, or leave the header out", quote(name))
		}
		conditions = append(conditions, headerCondition{name, slices.Sorted(slices.Values(match[name]))})
	}
	return conditions, nil
}

// MatchesTopic reports whether a filter matches the topic and no exclusion does.
func (s *Selector) MatchesTopic(topic string) bool {
	return s.firstMatch(s.filters, topic) >= 0 && !s.excludes(topic) && s.inbox == IsReplyAddress(topic)
}

// Admits applies the header conditions, the sender rule and where. Of a header that
// is repeated, any one value can meet a header condition.
func (s *Selector) Admits(m *selector.Message) bool {
	return s.vetoes == nil || s.unmet(m.Headers) == nil && !s.leavesOut(m.From) && s.where.Selects(m)
}

// AdmitsAll reports that Admits need not be asked.
func (s *Selector) AdmitsAll() bool { return s.vetoes == nil }

// Picks is for a reader of a log, to whom no filters mean any topic.
func (s *Selector) Picks(m *selector.Message) bool {
	return (len(s.filters) == 0 || s.MatchesTopic(m.Topic)) && s.Admits(m)
}

// whereTests is [selector.Condition.Tests].
func (s *Selector) whereTests() (all, ofValue int) {
	if s.vetoes == nil {
		return 0, 0
	}
	return s.where.Tests()
}

// Explain gives the verdict of MatchesTopic and Admits together, and names the
// rule that decided it.
func (s *Selector) Explain(m *selector.Message) (matches bool, reason string) {
	topic, h, from := m.Topic, m.Headers, m.From
	if len(s.filters) == 0 {
		return false, "it has no filters"
	}
	if IsReplyAddress(topic) && !s.inbox {
		return false, "a reply goes only to whoever asked"
	}
	i := s.firstMatch(s.filters, topic)
	if i < 0 {
		return false, fmt.Sprintf("no filter matches %s (it has %s)", quote(topic), quoteFew(s.filters))
	}
	matched := fmt.Sprintf("filter %s matches", quote(s.filters[i]))
	if s.vetoes == nil {
		return true, matched
	}
	if i := s.firstMatch(s.exclusions, topic); i >= 0 {
		return false, fmt.Sprintf("%s, but %s excludes the topic", matched, quote("!"+s.exclusions[i]))
	}
	if c := s.unmet(h); c != nil {
		found := "is missing"
		if slices.ContainsFunc(h, func(h api.Header) bool { return h.Key == c.name }) {
			found = "is " + quote(h.Get(c.name))
		}
		return false, fmt.Sprintf("%s, but header %s %s and must be one of %s", matched, quote(c.name), found, quoteFew(c.values))
	}
	if s.leavesOut(from) {
		return false, fmt.Sprintf("%s, but messages from %s are left out", matched, quote(from))
	}
	switch {
	case !s.where.Selects(m):
		return false, matched + ", but " + s.where.Explain(m)
	case s.where != nil:
		return true, matched + ", and " + s.where.Explain(m)
	}
	return true, matched
}

func (s *Selector) firstMatch(filters []string, topic string) int {
	for i, text := range filters {
		if (filter{text, s.syntax}).matches(topic) {
			return i
		}
	}
	return -1
}

func (s *Selector) excludes(topic string) bool {
	switch {
	case s.vetoes == nil:
		return false
	case s.binding != nil:
		return s.binding.refusesPath(topic)
	case s.excluded != nil:
		return len(s.excluded.Match(topic, nil)) > 0
	}
	return s.firstMatch(s.exclusions, topic) >= 0
}

func (v *vetoes) leavesOut(from string) bool { return v.from != "" && v.from == from }

// unmet returns the first condition that the headers do not meet, or nil.
func (v *vetoes) unmet(h api.Headers) *headerCondition {
	for i := range v.headers {
		if !v.headers[i].metBy(h) {
			return &v.headers[i]
		}
	}
	return nil
}

func (c *headerCondition) metBy(h api.Headers) bool {
	for _, header := range h {
		if header.Key != c.name {
			continue
		}
		if _, found := slices.BinarySearch(c.values, header.Value); found {
			return true
		}
	}
	return false
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	const most = 120
	if len(text) > most {
		return fmt.Sprintf("%.*q...", most/2, text)
	}
	return fmt.Sprintf("%q", text)
}

func quoteFew(texts []string) string {
	const most = 5
	var parts []string
	for _, text := range texts[:min(len(texts), most)] {
		parts = append(parts, quote(text))
	}
	if len(texts) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(parts, ", ")
}
