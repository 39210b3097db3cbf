package resp

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

var errDirectoryUsage = errors.New("unknown subcommand or wrong number of arguments: use COMMAND, COMMAND COUNT, COMMAND LIST, COMMAND INFO [name...] or COMMAND DOCS [name...]")

// directory answers a bare COMMAND as CrimsonQ does, and the rest as Redis does.
func (c *conn) directory(a *arguments) error {
	all := slices.Sorted(maps.Keys(commands))
	if !a.more() {
		return c.names(mapNames(all, signature), nil)
	}
	subcommand, names := string(a.keyword()), mapNames(a.strings(), strings.ToUpper)
	given := len(names) > 0
	if !given {
		names = all
	}
	switch {
	case subcommand == "COUNT" && !given:
		c.reply().Int(int64(len(all)))
	case subcommand == "LIST" && !given:
		c.reply().Strings(mapNames(all, strings.ToLower)...)
	case subcommand == "INFO":
		writeCommandInfo(c.reply(), names)
	case subcommand == "DOCS":
		writeCommandDocs(c.reply(), names)
	default:
		return errDirectoryUsage
	}
	return nil
}

func mapNames(names []string, change func(string) string) []string {
	for i, name := range names {
		names[i] = change(name)
	}
	return names
}

// signature is a command as CrimsonQ's client reads it, to make a method that
// takes exactly as many arguments as are listed.
func signature(name string) string {
	if name == "PING" {
		return "ping [text]" // optional in Redis, but that client always sends it
	}
	cmd, text := commands[name], strings.ToLower(name)
	for _, argument := range strings.Fields(cmd.usage)[1:][:cmd.required] {
		text += " [" + argument + "]"
	}
	return text
}

func writeCommandInfo(w *wire.Writer, names []string) {
	w.Array(len(names))
	for _, name := range names {
		cmd := commands[name]
		if cmd == nil {
			w.Null()
			continue
		}
		arity := int64(1 + cmd.required)
		if cmd.hasOptions {
			arity = -arity
		}
		w.Array(10)
		w.String(strings.ToLower(name))
		w.Int(arity)
		w.Array(0)    // flags
		for range 3 { // where its keys are, of which it has none
			w.Int(0)
		}
		for range 4 { // categories, tips, key specifications and subcommands
			w.Array(0)
		}
	}
}

func writeCommandDocs(w *wire.Writer, names []string) {
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return commands[name] == nil })
	w.Map(len(names))
	for _, name := range names {
		w.String(strings.ToLower(name))
		w.Map(2)
		for _, word := range []string{"summary", commands[name].usage, "group", "fanlog"} {
			w.String(word)
		}
	}
}
