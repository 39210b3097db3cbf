package resp

import (
	"cmp"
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

// Redis's pub/sub. A channel is a topic of the connection's namespace.
var pubsubCommands = []command{
	{usage: "PUBLISH channel message", run: batched(redisPublish), queue: redisPublish.queue, lone: redisPublish.lone, pipelined: true, batches: true},
	{usage: "SUBSCRIBE channel [channel...]", run: byChannel.subscribe, leaves: aListener},
	{usage: "PSUBSCRIBE pattern [pattern...]", run: byPattern.subscribe, leaves: aListener},
	{usage: "UNSUBSCRIBE [channel...]", run: byChannel.unsubscribe, leaves: fewerChannels},
	{usage: "PUNSUBSCRIBE [pattern...]", run: byPattern.unsubscribe, leaves: fewerChannels},
	{usage: "PUBSUB CHANNELS|NUMSUB|NUMPAT [argument...]", run: (*conn).pubsub, repeatable: true},
}

// subscriptionKind is one of the two ways to subscribe.
type subscriptionKind uint8

const (
	byChannel subscriptionKind = iota
	byPattern
	subscriptionKinds
)

var (
	subscribed   = [subscriptionKinds]string{"subscribe", "psubscribe"}
	unsubscribed = [subscriptionKinds]string{"unsubscribe", "punsubscribe"}
)

// subscribe takes all of its names or none.
func (by subscriptionKind) subscribe(c *conn, a *arguments) error {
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
		counts := make([]int, len(names))
		for i, name := range names {
			l.add(by, name, channels[name])
			counts[i] = l.count()
		}
		err = c.home().AwaitListening(c.serving)
		for i := 0; i < len(names) && err == nil; i++ {
			confirm(c.reply(), subscribed[by], &names[i], counts[i])
		}
	})
	if err != nil { // Redis's clients subscribe again only on a new connection
		c.end(err)
	}
	return err
}

// check returns the channel of each name that the connection lacks.
func (by subscriptionKind) check(c *conn, names []string) (map[string]broker.Channel, error) {
	channels, limit := map[string]broker.Channel{}, c.server.broker.Limits().Filters
	for _, name := range names {
		if c.listener != nil && c.listener.cancels[by][name] != nil {
			continue
		}
		channel, err := c.session.Channel(c.ctx(), c.homeName, name, by == byPattern)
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

func (by subscriptionKind) unsubscribe(c *conn, a *arguments) error {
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

var errPubsubUsage = errors.New("unknown subcommand or wrong number of arguments: use PUBSUB CHANNELS [pattern], PUBSUB NUMSUB [channel...] or PUBSUB NUMPAT")

func (c *conn) pubsub(a *arguments) error {
	subcommand, names := string(a.keyword()), a.strings()
	switch {
	case subcommand == "CHANNELS" && len(names) == 0:
		return c.names(c.home().Channels(c.ctx(), "*"))
	case subcommand == "CHANNELS" && len(names) == 1:
		return c.names(c.home().Channels(c.ctx(), names[0]))
	case subcommand == "NUMSUB":
		return c.countSubscribers(names)
	case subcommand == "NUMPAT" && len(names) == 0:
		count, err := c.home().Patterns(c.ctx())
		if err == nil {
			c.reply().Int(int64(count))
		}
		return err
	}
	return cmp.Or(c.home().MaySubscribe([]string{"*"}, route.SyntaxGlob), errPubsubUsage)
}

func (c *conn) countSubscribers(channels []string) error {
	counts, err := c.home().ChannelSubscribers(c.ctx(), channels)
	if err != nil {
		return err
	}
	w := c.reply()
	w.Array(2 * len(channels))
	for _, name := range channels {
		w.String(name)
		w.Int(int64(counts[name]))
	}
	return nil
}
