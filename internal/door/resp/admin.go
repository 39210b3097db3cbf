package resp

import (
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

// adminCommands returns a command for each administrative call that has one.
func adminCommands() (commands []command) {
	for _, call := range admin.All() {
		if usage := call.Describe().Command; usage != "" {
			commands = append(commands, command{usage: usage, run: administer(call)})
		}
	}
	// These take the place of two calls that share a name.
	return append(commands, either(admin.DeleteSubject, admin.DeleteVersion), either(admin.ShowSchemaConfig, admin.SetSchemaConfig))
}

func administer(call admin.Declaration) func(*conn, *arguments) error {
	spec := call.Describe()
	return func(c *conn, a *arguments) error {
		request := admin.Request{Ctx: c.ctx(), Host: c.server.broker, Number: a.number}
		if spec.Is(admin.Global) {
			request.Broker = c.home()
		} else {
			request.Broker = c.namespace(a)
		}
		words := make([][]byte, spec.Words())
		a.rest = a.rest[copy(words, a.rest):]
		err := a.finish()
		if err != nil {
			return err
		}
		if !spec.Is(admin.InSteps) {
			return call.AnswerRESP(&request, words, c.reply())
		}
		c.watching(func(ctx context.Context) {
			request.Ctx = ctx
			err = call.AnswerRESP(&request, words, c.reply())
		})
		return err
	}
}

// either makes one command of two calls, of which the second takes a word more.
func either(short, long admin.Declaration) command {
	return command{usage: long.Describe().Command, run: func(c *conn, a *arguments) error {
		if len(a.rest) == strings.Count(short.Describe().Command, " ") {
			return administer(short)(c, a)
		}
		return administer(long)(c, a)
	}}
}

// number is for [admin.Request.Number].
func (a *arguments) number(what, word string) (int, error) {
	if what == "version" && strings.EqualFold(word, "latest") {
		return api.Latest, nil
	}
	n := a.parseInt(word)
	return n, a.err
}
