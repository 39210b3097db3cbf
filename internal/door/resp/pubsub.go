package resp

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// Redis's pub/sub. A channel is a topic of the default namespace.
var pubsubCommands = []command{
	{usage: "PUBLISH channel message", run: gather(redisPublish), queue: redisPublish.queue, pipelined: true, gathers: true},
	{usage: "SUBSCRIBE channel [channel...]", run: byChannel.subscribe},
	{usage: "PSUBSCRIBE pattern [pattern...]", run: byPattern.subscribe},
	{usage: "UNSUBSCRIBE [channel...]", run: byChannel.unsubscribe},
	{usage: "PUNSUBSCRIBE [pattern...]", run: byPattern.unsubscribe},
	{usage: "PUBSUB CHANNELS|NUMSUB|NUMPAT [argument...]", run: (*conn).pubsub},
}

// interest is one of the two ways to subscribe.
type interest uint8

const (
	byChannel interest = iota
	byPattern
	interests
)

var (
	subscribed   = [interests]string{"subscribe", "psubscribe"}
	unsubscribed = [interests]string{"unsubscribe", "punsubscribe"}
)

// subscribe takes all of its names or none.
func (by interest) subscribe(c *conn, a *arguments) error {
	names := a.strings()
	channels, err := by.check(c, names)
	if err != nil {
		return err
	}
	if c.listener == nil {
		c.listener = startListener(c)
	}
	l := c.listener
	l.inOrder(c, func() {
		for i, name := range names {
			l.add(by, name, channels[name])
			confirm(c.reply(), subscribed[by], &names[i], l.count())
		}
	})
	return nil
}

// check returns the channel of each name that the connection lacks.
func (by interest) check(c *conn, names []string) (map[string]broker.Channel, error) {
	channels, limit := map[string]broker.Channel{}, c.server.broker.Limits().Filters
	for _, name := range names {
		if c.listener != nil && c.listener.cancels[by][name] != nil {
			continue
		}
		channel, err := c.session.Channel(c.ctx(), api.DefaultNamespace, name, by == byPattern)
		if err != nil {
			return nil, err
		}
		channels[name] = channel
		if c.listener.count()+len(channels) > limit {
			return nil, api.ErrTooLarge.Withf("a connection can have at most %d channels and patterns: cover several with a pattern", limit)
		}
	}
	return channels, nil
}

func (by interest) unsubscribe(c *conn, a *arguments) error {
	l, names := c.listener, a.strings()
	if l != nil && len(names) == 0 {
		names = slices.Sorted(maps.Keys(l.cancels[by]))
	}
	switch {
	case len(names) == 0:
		confirm(c.reply(), unsubscribed[by], nil, l.count())
	case l == nil:
		for i := range names {
			confirm(c.reply(), unsubscribed[by], &names[i], 0)
		}
	default:
		l.inOrder(c, func() {
			counts := make([]int, len(names))
			for i, name := range names {
				l.remove(by, name)
				counts[i] = l.count()
			}
			// No message of a channel may follow the word that it has ended.
			l.catchUp(c)
			for i := range names {
				confirm(c.reply(), unsubscribed[by], &names[i], counts[i])
			}
		})
		if l.count() == 0 {
			c.stopListening()
		}
	}
	return nil
}

func confirm(w *wire.Writer, event string, name *string, count int) {
	w.Push(3)
	w.String(event)
	if name == nil {
		w.Null()
	} else {
		w.String(*name)
	}
	w.Int(int64(count))
}

// admitWhileListening refuses a command whose reply a client could not tell
// from a message, and a change of protocol under the listener.
func (c *conn) admitWhileListening(name []byte) error {
	switch string(name) {
	case "SUBSCRIBE", "PSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "PING", "QUIT":
		return nil
	case "HELLO":
	default:
		if c.resp3 {
			return nil
		}
	}
	return fmt.Errorf("cannot run '%s' on a connection that is subscribed: unsubscribe first, or use another connection", strings.ToLower(string(name)))
}

// pingWhileListening answers behind the messages that came before the PING.
func (c *conn) pingWhileListening(a *arguments) error {
	words := a.strings()
	if len(words) > 1 {
		return fmt.Errorf("wrong number of arguments for 'ping' command: use %s", a.usage)
	}
	c.listener.inOrder(c, func() {
		switch w := c.reply(); {
		case !c.resp3:
			w.Strings("pong", strings.Join(words, ""))
		case len(words) == 1:
			w.String(words[0])
		default:
			w.Status("PONG")
		}
	})
	return nil
}

var errPubsubUsage = errors.New("unknown subcommand or wrong number of arguments: use PUBSUB CHANNELS [pattern], PUBSUB NUMSUB [channel...] or PUBSUB NUMPAT")

// pubsub tells of all subscribers, so it is for those who may subscribe to all.
func (c *conn) pubsub(a *arguments) error {
	if err := c.home().MaySubscribe([]string{"*"}, route.SyntaxGlob); err != nil {
		return err
	}
	if _, err := c.server.broker.Shard().Confirm(c.ctx()); err != nil {
		return err
	}
	subcommand, names, census := string(a.keyword()), a.strings(), &c.server.census
	switch {
	case subcommand == "CHANNELS" && len(names) == 0:
		return c.names(census.channels("*", c.server.broker.Limits()))
	case subcommand == "CHANNELS" && len(names) == 1:
		return c.names(census.channels(names[0], c.server.broker.Limits()))
	case subcommand == "NUMSUB":
		w := c.reply()
		w.Array(2 * len(names))
		for _, name := range names {
			w.String(name)
			w.Int(int64(census.subscribers(name)))
		}
	case subcommand == "NUMPAT" && len(names) == 0:
		c.reply().Int(int64(census.patterns()))
	default:
		return errPubsubUsage
	}
	return nil
}
