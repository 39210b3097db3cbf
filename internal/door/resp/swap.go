package resp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// A client alters settings by a function of its own with these, in a loop.
var swapCommands = []command{
	{usage: "FL.QUEUE.SWAP namespace queue expected settings", run: swap[jsonform.QueueConfig](api.Broker.Queue, api.Queue.Alter)},
	{usage: "FL.TOPIC.SWAP namespace topic expected settings", run: swap[jsonform.TopicConfig](api.Broker.Topic, api.Topic.Alter)},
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
