package resp

import (
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// A gathering is proposed once it has so many messages, or bytes of values.
const (
	gatherMessages = 1024
	gatherBytes    = 256 << 10
)

// publisher is a command that publishes one message.
type publisher uint8

const (
	redisPublish publisher = iota
	pushToTopic
	pushToConsumer
)

func (p publisher) message(target string, value []byte) api.Message {
	if p == pushToConsumer {
		return api.Message{Queue: target, Value: value}
	}
	return api.Message{Topic: target, Value: value}
}

func (p publisher) writeResult(w *wire.Writer, result *api.PublishResult) {
	if p == redisPublish {
		w.Int(int64(result.Subscribers))
	} else {
		w.Status(crimsonOk)
	}
}

// gathering is neighbouring commands of one publisher that were read together.
// They are proposed as one, before anything else runs or is sent.
type gathering struct {
	publisher publisher
	messages  []api.Message
	values    []byte // the reader's buffer may move before they are proposed
	target    string // the last topic or queue, which the next mostly shares
}

var gatherings = sync.Pool{New: func() any { return &gathering{values: []byte{}} }} // an empty value is not null

// gather makes the command of a publisher, which takes a target and a value.
func gather(p publisher) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		target, value := a.bytes(), a.bytes()
		if p == pushToConsumer && len(target) == 0 {
			c.proposeGathered()
			return errNoConsumer
		}
		if c.gathering != nil && c.gathering.publisher != p {
			c.proposeGathered()
		}
		if c.gathering == nil {
			c.gathering = gatherings.Get().(*gathering)
			c.gathering.publisher = p
		}
		g := c.gathering
		g.add(target, value)
		if len(g.messages) == gatherMessages || len(g.values) >= gatherBytes {
			c.proposeGathered()
		}
		return nil
	}
}

func (g *gathering) add(target, value []byte) {
	if g.target != string(target) {
		g.target = string(target)
	}
	g.values = append(g.values, value...)
	g.messages = append(g.messages, g.publisher.message(g.target, g.values[len(g.values)-len(value):]))
}

func (c *conn) proposeGathered() {
	g := c.gathering
	if g == nil {
		return
	}
	c.gathering = nil
	outcomes := c.session.PublishEach(c.ctx(), api.DefaultNamespace, g.messages)
	p, count := g.publisher, len(g.messages)
	c.replyWhenApplied(outcomes.Decided, len(g.values)+128*count, func(w *wire.Writer, _ []api.PublishResult) {
		for place := range count {
			switch result, err := outcomes.Of(place); {
			case err != nil && p == pushToConsumer:
				writeError(w, aboutConsumer(err))
			case err != nil:
				writeError(w, err)
			default:
				p.writeResult(w, result)
			}
		}
	})
	if cap(g.values) <= pooledBytes {
		clear(g.messages)
		g.messages, g.values = g.messages[:0], g.values[:0]
		gatherings.Put(g)
	}
}
