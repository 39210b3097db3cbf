// Package selector reads and tests the SQL-like conditions on a message that users give as "where":
//
//	region = 'eu' AND amount > 100 OR type IN ('a', 'b')
//
// All that a condition reads of a message is text, or else NULL. It counts as a number where the
// other side is one, and numbers are compared exactly, whatever their size. Logic has three values,
// as in SQL, and a message is selected only if the condition is true.
//
// Each test takes time in proportion to the text that it reads, and [Message.Work] counts that. Apply
// depends on the answers and on that count, so only a new format can change either.
package selector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// The limits on one condition.
const (
	MaxBytes = 8 << 10
	// MaxTests counts comparisons. An IN list is one, and a LIKE one for each part between its "%".
	MaxTests = 128
	// maxDepth bounds brackets and NOTs within each other.
	maxDepth = 32
)

// Scope says what a condition may read.
type Scope bool

// The scopes.
const (
	// WithoutValue is for a queue, whose condition runs while all other work waits.
	WithoutValue Scope = false
	WithValue    Scope = true
)

// Condition is a compiled selector. It never changes, so it may be shared. A nil one selects everything.
type Condition struct {
	text              string
	root              node
	reads             []operand
	tests, valueTests int
}

// Compile returns nil for an empty text. A mistake is an [api.ErrInvalid] that names its column.
func Compile(text string, scope Scope) (*Condition, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > MaxBytes {
		return nil, api.ErrTooLarge.Withf("where has %d bytes, past the limit of %d: shorten it", len(text), MaxBytes)
	}
	return parse(strings.Clone(text), scope)
}

// String returns the text that it was compiled from.
func (c *Condition) String() string {
	if c == nil {
		return ""
	}
	return c.text
}

// Tests counts them as [MaxTests] does, and those among them that read the value.
func (c *Condition) Tests() (all, ofValue int) {
	if c == nil {
		return 0, 0
	}
	return c.tests, c.valueTests
}

// Selects reports whether the condition is true of m, and adds to its Work.
func (c *Condition) Selects(m *Message) bool { return c == nil || c.root.test(m) == yes }

// Explain says what the condition makes of m, and what it has read there.
func (c *Condition) Explain(m *Message) string {
	const mostShown = 5
	var found []string
	for i := 0; i < len(c.reads) && len(found) < mostShown; i++ {
		fact := c.reads[i].spelling + " is missing"
		if text, present := c.reads[i].read(m); present {
			fact = fmt.Sprintf("%s is %.60q", c.reads[i].spelling, text)
		}
		if !slices.Contains(found, fact) {
			found = append(found, fact)
		}
	}
	verdict := [...]string{no: "false", unknown: "unknown", yes: "true"}[c.root.test(m)]
	if len(found) == 0 {
		return "where is " + verdict
	}
	return fmt.Sprintf("where is %s (%s)", verdict, strings.Join(found, ", "))
}
