package machine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// command is a line of a script: a name, and then words, key=value and key=(list, of, values).
// Reading an argument uses it up, so that one which nothing reads can fail the script.
type command struct {
	t        *testing.T
	position string
	name     string
	args     []datadriven.CmdArg
	lines    []*command // those under it

	// report, if set, prints the operation's result. It is not called for a refusal unless reportsRefusal.
	report         func(*machine.Result)
	reportsRefusal bool
}

func newCommand(t *testing.T, step *datadriven.TestData) *command {
	c := &command{t: t, position: step.Pos, name: step.Cmd, args: slices.Clone(step.CmdArgs)}
	for line := range strings.Lines(step.Input) {
		name, args, err := datadriven.ParseLine(line)
		check(t, err)
		parent := c
		if strings.HasPrefix(line, " ") {
			parent = c.lines[len(c.lines)-1]
		}
		parent.lines = append(parent.lines, &command{t: t, position: step.Pos, name: name, args: args})
	}
	return c
}

func (c *command) fatalf(format string, args ...any) {
	c.t.Fatalf("%s: %s: %s", c.position, c.name, fmt.Sprintf(format, args...))
}

func (c *command) checkAllRead() {
	if len(c.args) > 0 {
		c.fatalf("nothing reads %v", c.args)
	}
	for _, line := range c.lines {
		line.checkAllRead()
	}
}

func (c *command) index(key string) int {
	return slices.IndexFunc(c.args, func(arg datadriven.CmdArg) bool { return arg.Key == key })
}

func (c *command) has(key string) bool { return c.index(key) >= 0 }

// word returns the next argument, which must have no value.
func (c *command) word() string {
	if len(c.args) == 0 || c.args[0].Vals != nil {
		c.fatalf("a name is missing")
	}
	word := c.args[0].Key
	c.args = c.args[1:]
	return word
}

// words returns all arguments up to the first with a value. Read any flags first.
func (c *command) words() (words []string) {
	for len(c.args) > 0 && c.args[0].Vals == nil {
		words = append(words, c.word())
	}
	return words
}

func (c *command) list(key string) []string {
	i := c.index(key)
	if i < 0 {
		return nil
	}
	values := c.args[i].Vals
	c.args = slices.Delete(c.args, i, i+1)
	return values
}

func (c *command) flag(key string) bool {
	given := c.has(key)
	c.list(key)
	return given
}

func (c *command) text(key string) string { return strings.Join(c.list(key), ", ") }

func (c *command) number(key string) int { return c.numberOr(key, 0) }

func (c *command) numberOr(key string, fallback int) int {
	if !c.has(key) {
		return fallback
	}
	return must(strconv.Atoi(c.text(key)))
}

func (c *command) duration(key string) time.Duration {
	return must(time.ParseDuration(cmp.Or(c.text(key), "0")))
}

// namespace is the default one unless the command names another. There is room for three.
func (c *command) namespace() machine.NamespaceRef {
	return machine.NamespaceRef{Name: cmp.Or(c.text("namespace"), api.DefaultNamespace), Limit: 3}
}

// readSettings changes those that a command gives, by the names that users know. "none" turns one off.
func readSettings[C any](c *command, table setting.Table[C], config *C) {
	for _, row := range table {
		if row.Type == setting.List || !c.has(row.Name) {
			continue
		}
		var value setting.Value
		switch text := c.text(row.Name); {
		case !row.Type.IsNumber():
			value.Text = text
		case text == "none":
			value.Number = api.None
		case row.Type == setting.Duration:
			value.Number = int64(must(time.ParseDuration(text)))
		default:
			value.Number = must(strconv.ParseInt(text, 10, 64))
		}
		row.Set(config, value)
	}
}
