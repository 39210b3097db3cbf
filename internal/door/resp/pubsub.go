package resp

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// Redis's pub/sub. A channel is a topic of the connection's namespace.
var pubsubCommands = []command{
	{usage: "PUBLISH channel message", run: batched(redisPublish), queue: redisPublish.queue, pipelined: true, batches: true},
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
		for i, name := range names {
			l.add(by, name, channels[name])
			confirm(c.reply(), subscribed[by], &names[i], l.count())
		}
	})
	return nil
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

// pubsub tells of all subscribers, so it is for those who may subscribe to all.
func (c *conn) pubsub(a *arguments) error {
	if err := c.home().MaySubscribe([]string{"*"}, route.SyntaxGlob); err != nil {
		return err
	}
	if _, err := c.server.broker.Shard().Confirm(c.ctx()); err != nil {
		return err
	}
	subcommand, names, subscriberCounts := string(a.keyword()), a.strings(), &c.server.subscriberCounts
	switch {
	case subcommand == "CHANNELS" && len(names) == 0:
		return c.names(subscriberCounts.channels(c.homeName, "*", c.server.broker.Limits()))
	case subcommand == "CHANNELS" && len(names) == 1:
		return c.names(subscriberCounts.channels(c.homeName, names[0], c.server.broker.Limits()))
	case subcommand == "NUMSUB":
		w := c.reply()
		w.Array(2 * len(names))
		for _, name := range names {
			w.String(name)
			w.Int(int64(subscriberCounts.subscribers(c.homeName, name)))
		}
	case subcommand == "NUMPAT" && len(names) == 0:
		c.reply().Int(int64(subscriberCounts.patterns(c.homeName)))
	default:
		return errPubsubUsage
	}
	return nil
}

// subscriberCounts counts the connections on each channel and pattern, for PUBSUB.
type subscriberCounts struct {
	mu     sync.Mutex
	counts map[subscriberScope]map[string]int
}

// subscriberScope is those who subscribe in one namespace and in one way.
type subscriberScope struct {
	namespace string
	by        subscriptionKind
}

func (s *subscriberCounts) add(namespace string, by subscriptionKind, name string, delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := subscriberScope{namespace, by}
	if s.counts == nil {
		s.counts = map[subscriberScope]map[string]int{}
	}
	if s.counts[key] == nil {
		s.counts[key] = map[string]int{}
	}
	s.counts[key][name] += delta
	if s.counts[key][name] == 0 {
		delete(s.counts[key], name)
	}
	if len(s.counts[key]) == 0 {
		delete(s.counts, key)
	}
}

func (s *subscriberCounts) subscribers(namespace, channel string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[subscriberScope{namespace, byChannel}][channel]
}

func (s *subscriberCounts) patterns(namespace string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.counts[subscriberScope{namespace, byPattern}])
}

// channels returns those that have a subscriber and match a pattern, sorted.
func (s *subscriberCounts) channels(namespace, pattern string, limits api.Limits) ([]string, error) {
	spec := route.Spec{Filters: []string{pattern}, Syntax: route.SyntaxGlob, AllowGlob: true}
	if err := spec.Check(limits); err != nil {
		return nil, err
	}
	selector, err := route.Compile(spec)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.counts[subscriberScope{namespace, byChannel}]))
	s.mu.Unlock()
	names = slices.DeleteFunc(names, func(name string) bool { return !selector.MatchesTopic(name) })
	slices.Sort(names)
	return names, nil
}
