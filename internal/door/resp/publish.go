package resp

import (
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func (c *conn) publish(a *arguments) error {
	s := newScratch()
	defer s.recycle()
	namespace, size := a.string(), a.messages(s)
	producer := a.producer()
	if err := a.finish(); err != nil {
		return err
	}
	var err error
	if c.packing > 0 && producer.ID != 0 { // the Go client, whose settles share the connection
		err = c.session.Namespace(namespace).TryPace(len(s.messages))
	} else {
		err = c.pace(namespace, len(s.messages))
	}
	if err != nil {
		return err
	}
	p := c.session.Publish(c.ctx(), namespace, s.messages, producer)
	c.streak.note(namespace, p, len(s.messages), size)
	c.replyWhenApplied(p, size+s.weight(), (*wire.Writer).Results)
	return nil
}

// producer reads the option of that name, if it comes next.
func (a *arguments) producer() (producer broker.RequestID) {
	if a.option("PRODUCER") {
		producer = broker.RequestID{ID: a.uint64(), Sequence: a.uint64(), Unanswered: a.uint64()}
		if producer.ID == 0 || producer.Unanswered == 0 || producer.Unanswered > producer.Sequence {
			a.fail("a producer's numbers start at 1, and unanswered is at most sequence")
		}
	}
	return producer
}

// A batch is proposed once it has so many messages, or bytes of values.
const (
	batchMessages = 1024
	batchBytes    = 256 << 10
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

// answer writes the reply for a message's outcome.
func (p publisher) answer(w *wire.Writer, result *api.PublishResult, err error) {
	switch {
	case err != nil && p == pushToConsumer:
		writeError(w, aboutConsumer(err))
	case err != nil:
		writeError(w, err)
	default:
		p.writeResult(w, result)
	}
}

// publishBatch is neighbouring commands of one publisher that were read together.
// They are proposed as one, before anything else runs or is sent.
type publishBatch struct {
	publisher publisher
	messages  []api.Message
	values    []byte // the reader's buffer may move before they are proposed
	target    string // the last topic or queue, which the next mostly shares
}

var publishBatches = sync.Pool{New: func() any { return &publishBatch{values: []byte{}} }} // an empty value is not null

// batched makes the command of a publisher, which takes a target and a value.
func batched(p publisher) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		target, value := a.bytes(), a.bytes()
		if p == pushToConsumer && len(target) == 0 {
			c.proposeBatch()
			return errNoConsumer
		}
		if err := c.pace(c.homeName, 1); err != nil {
			return err
		}
		if err := c.request.Need(c.ctx(), len(value)); err != nil {
			c.proposeBatch()
			return err
		}
		if c.publishBatch != nil && c.publishBatch.publisher != p {
			c.proposeBatch()
		}
		if c.publishBatch == nil {
			c.publishBatch = publishBatches.Get().(*publishBatch)
			c.publishBatch.publisher = p
		}
		g := c.publishBatch
		g.add(target, value)
		if len(g.messages) == batchMessages || len(g.values) >= batchBytes {
			c.proposeBatch()
		}
		return nil
	}
}

func (g *publishBatch) add(target, value []byte) {
	if g.target != string(target) {
		g.target = string(target)
	}
	g.values = append(g.values, value...)
	g.messages = append(g.messages, g.publisher.message(g.target, g.values[len(g.values)-len(value):]))
}

func (c *conn) proposeBatch() {
	g := c.publishBatch
	if g == nil {
		return
	}
	c.publishBatch = nil
	outcomes := c.session.PublishEach(c.ctx(), c.homeName, g.messages)
	p, count := g.publisher, len(g.messages)
	c.streak.note(c.homeName, outcomes.Decided, count, len(g.values)+len(g.target))
	c.replyWhenApplied(outcomes.Decided, len(g.values)+128*count, func(w *wire.Writer, _ []api.PublishResult) {
		for place := range count {
			result, err := outcomes.Of(place)
			p.answer(w, result, err)
		}
	})
	if cap(g.values) <= pooledBytes {
		clear(g.messages)
		g.messages, g.values = g.messages[:0], g.values[:0]
		publishBatches.Put(g)
	}
}
