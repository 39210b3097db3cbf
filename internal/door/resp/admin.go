package resp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// adminCommands returns a command for each administrative call that has one.
func adminCommands() (commands []command) {
	for _, call := range admin.All() {
		spec := call.Describe()
		if spec.Command == "" {
			continue
		}
		cmd := command{usage: spec.Command, run: administer(call), scope: named, repeatable: spec.Is(admin.Repeatable), waits: spec.Is(admin.InSteps)}
		cmd.seatless = strings.HasPrefix(spec.Command, "FL.QUOTAS.") // so that an admin can raise one that is used up
		switch {
		case spec.Is(admin.Local):
			cmd.scope = nowhere
		case spec.Is(admin.Global):
			cmd.scope = global
		}
		commands = append(commands, cmd)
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
	return command{usage: long.Describe().Command, scope: named, run: func(c *conn, a *arguments) error {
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

var errChanged = errors.New("the settings are not those expected")

// swap replaces all settings if they are those expected, and answers 1; else 0.
func swap[Form, T, Config any](
	open func(api.Broker, context.Context, string) (T, error), alter func(T, context.Context, func(*Config) error) error,
) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		subject, err := open(c.namespace(a), c.server.broker.Provisional(c.ctx()), a.string())
		expected, wanted := value[Form, Config](a), value[Form, Config](a)
		if err := cmp.Or(err, a.finish()); err != nil {
			return err
		}
		err = alter(subject, c.ctx(), func(config *Config) error {
			current, err := asClientsSee[Form](*config)
			if err != nil {
				return err
			}
			if !reflect.DeepEqual(current, expected) {
				return errChanged
			}
			*config = wanted
			return nil
		})
		switch {
		case err == nil:
			c.reply().Int(1)
		case errors.Is(err, errChanged):
			c.reply().Int(0)
		default:
			return err
		}
		return nil
	}
}

// asClientsSee takes settings through JSON, as the expected ones have come, so
// that what JSON cannot tell apart is no difference.
func asClientsSee[Form, Config any](config Config) (Config, error) {
	text, err := json.Marshal(jsonform.From[Form](config))
	if err != nil {
		return config, err
	}
	var seen Form
	if err := json.Unmarshal(text, &seen); err != nil {
		return config, err
	}
	return jsonform.API[Config](seen)
}
