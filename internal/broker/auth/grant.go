package auth

import (
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Grant is a client's rights, with a memory of the answers that take a search.
type Grant struct {
	*access.Rights

	mu      sync.Mutex
	answers map[question]error
}

func (g *Grant) remember(q question, answer func() error) error {
	g.mu.Lock()
	err, known := g.answers[q]
	g.mu.Unlock()
	if known {
		return err
	}
	err = answer()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.answers == nil || len(g.answers) >= maxRememberedAnswers {
		g.answers = map[question]error{}
	}
	q.topic = strings.Clone(q.topic)
	g.answers[q] = err
	return err
}

// question is about a queue's filters, or else about a topic: whether it may be
// seen, or its whole log be read.
type question struct {
	// A queue's filters are never written over, so their place identifies them.
	first *string
	count int
	// feeds asks whether they can be published to, and not whether they may be read.
	feeds bool

	topic    string
	wholeLog bool
}

const maxRememberedAnswers = 1024

// everything is the grant of those whom no role limits.
var everything = &Grant{Rights: access.Admin.Bind("", "")}

// MayHaveFilters is Subscribe for a queue's own list of filters.
func (g *Grant) MayHaveFilters(filters []string, syntax api.Syntax) error {
	return g.remember(question{first: &filters[0], count: len(filters)}, func() error { return g.Subscribe(filters, syntax) })
}

// FeedsQueue is FeedsFilters for a queue's own list of filters.
func (g *Grant) FeedsQueue(filters []string, syntax api.Syntax) bool {
	return g.remember(question{first: &filters[0], count: len(filters), feeds: true}, func() error {
		if g.FeedsFilters(filters, syntax) {
			return nil
		}
		return api.ErrForbidden
	}) == nil
}

// MaySee is See, remembered.
func (g *Grant) MaySee(topic string) error {
	return g.remember(question{topic: topic}, func() error { return g.See(topic) })
}

// MayReadLog is ReadLog, remembered.
func (g *Grant) MayReadLog(topic string) error {
	return g.remember(question{topic: topic, wholeLog: true}, func() error { return g.ReadLog(topic) })
}
