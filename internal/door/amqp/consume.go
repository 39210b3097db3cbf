package amqp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// maxConsumers bounds those of one channel.
const maxConsumers = 10_000

const argumentPriority = "x-priority"

var consumerArguments = []argument{{argumentPriority, between(math.MinInt64, math.MaxInt64)}, {"x-cancel-on-ha-failover", boolean}}

type consumeRequest struct {
	queue, tag                        string
	noLocal, noAck, exclusive, noWait bool
	arguments                         amqpform.Table
}

func (m *consumeRequest) read(r *reader) {
	_, m.queue, m.tag = r.Short(), r.name(), r.ShortString()
	r.bits(&m.noLocal, &m.noAck, &m.exclusive, &m.noWait)
	m.arguments = r.Table()
}

func (m *consumeRequest) run(ch *channel) error {
	switch {
	case ch.consumers[m.tag] != nil || (ch.replies != nil && ch.replies.tag == m.tag):
		return notAllowed.with("attempt to reuse consumer tag '%s'", m.tag)
	case len(ch.consumers) >= maxConsumers:
		return notAllowed.with("reached maximum (%d) of consumers per channel", maxConsumers)
	case m.tag == "":
		m.tag = uniqueName("amq.ctag-")
	}
	if m.queue == replyQueue {
		return ch.consumeReplies(m)
	}
	k, err := m.start(ch)
	if err != nil {
		return err
	}
	if !m.noWait {
		ch.send(ch.reply(basicConsume.ok()).shortString(m.tag))
	}
	// As with RabbitMQ, the next method finds that what was waiting has gone to the consumer.
	first := make(chan struct{})
	ch.unsteady = append(ch.unsteady, first)
	ch.tasks.Go(func() { k.run(first) })
	return nil
}

func (m *consumeRequest) start(ch *channel) (*consumer, error) {
	q, err := ch.useQueue(m.queue)
	if err != nil {
		return nil, err
	}
	named := ch.queueNamed(q.Name)
	if err := checkArguments(named, m.arguments, consumerArguments); err != nil {
		return nil, err
	}
	given, _ := m.arguments.Get(argumentPriority)
	priority, _ := given.Int()
	switch {
	case ch.isWide() && m.exclusive:
		return nil, errSoleWhenWide
	case ch.isWide() && priority != 0:
		return nil, errPriorityWhenWide
	}
	if err := ch.keepIdle(ch.costOfConsumer()); err != nil {
		return nil, err
	}
	k := &consumer{channel: ch, tag: m.tag, noAck: m.noAck, prefetch: ch.prefetch, done: make(chan struct{})}
	k.request = ch.server.broker.Buffers().NewRequest(ch.conn.out.Holder())
	k.ctx, k.cancel = context.WithCancelCause(budget.With(ch.ctx, k.request))
	k.queue, err = q.Stand(broker.Standing{
		Name: ch.consumerName(m.tag), Sole: m.exclusive, Priority: priority, Roams: ch.isWide(), Deleted: func() { k.cancel(api.ErrNotFound) },
	})
	if err != nil {
		k.cancel(nil)
		ch.letGo(ch.costOfConsumer())
	}
	if errors.Is(err, broker.ErrSoleConsumer) {
		return nil, accessRefused.with("%v in exclusive use", named)
	} else if err != nil {
		return nil, named.missing(err)
	}
	if ch.isWide() {
		k.roaming = ch.links.newRoaming(k.ctx, k.queue, ch.consumerName(m.tag))
	}
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	ch.consumers[m.tag] = k
	return k, nil
}

func (c *conn) costOfConsumer() int { return consumerCost + watchCost*c.server.broker.Slice().Width }

// consumerName is what a queue's messages tell of who has them.
func (ch *channel) consumerName(tag string) string {
	return fmt.Sprintf("%s@%s#%d", url.PathEscape(tag), ch.remote(), ch.number)
}

// consumer pulls from one queue, and delivers. All but its first fields are under the connection's lock.
type consumer struct {
	channel  *channel
	queue    *broker.Consumer
	roaming  *roaming // nil unless the queue is wide
	tag      string
	noAck    bool
	prefetch int
	request  *budget.Request
	ctx      context.Context
	cancel   context.CancelCauseFunc
	done     chan struct{}

	out int // its deliveries that are unacknowledged
	// stopped reports that it is off its channel, and finishing that its client has cancelled it.
	stopped, finishing bool
}

// stop takes the consumer off its channel and its queue. It keeps its deliveries.
func (k *consumer) stop() {
	ch := k.channel
	k.stopped = true
	k.cancel(nil)
	delete(ch.consumers, k.tag)
	ch.letGo(ch.costOfConsumer())
	ch.note(k.queue.Leave(ch.server.Serving.Err() == nil))
	ch.unsteady = append(ch.unsteady, k.done)
}

// pullWait is how long one pull waits. Its end changes nothing.
const pullWait = time.Hour

// run closes first once the messages that were waiting have been pulled.
func (k *consumer) run(first chan<- struct{}) {
	ch := k.channel
	defer close(k.done)
	defer k.roaming.leave()
	defer k.request.Close()
	defer context.AfterFunc(k.ctx, func() {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		ch.changed.Broadcast()
	})()
	var pulled deliveries
	ch.mu.Lock()
	defer ch.unlock()
	err := k.pullAndDeliver(k.ctx, &pulled, k.credit(), 0, first)
	for err == nil && k.ctx.Err() == nil {
		err = k.turn(&pulled)
	}
	if k.finishing && !k.stopped {
		// As with RabbitMQ, what was published before the cancel is the consumer's, as far as it has credit.
		_ = k.pullAndDeliver(budget.With(ch.ctx, k.request), &pulled, k.credit(), 0, nil) // or else it stays in the queue
	}
	k.end(err)
}

// turn waits for credit, and then for messages. A consumer that shares its credit sets none
// aside while it waits for them, or an empty queue would starve the others.
func (k *consumer) turn(pulled *deliveries) error {
	limit := k.awaitCredit()
	if !k.shares() {
		return k.pullAndDeliver(k.ctx, pulled, limit, pullWait, nil)
	}
	limit = max(limit/max(len(k.channel.consumers), 1), min(limit, 1))
	if err := k.pullAndDeliver(k.ctx, pulled, limit, 0, nil); err != nil || pulled.count > 0 {
		return err
	}
	return k.pullAndDeliver(k.ctx, pulled, min(limit, 1), pullWait, nil)
}

// pullAndDeliver lets go of the lock while it pulls, and closes any pulled after that.
func (k *consumer) pullAndDeliver(ctx context.Context, d *deliveries, limit int, wait time.Duration, pulled chan<- struct{}) (err error) {
	ch, reserved := k.channel, 0
	if k.shares() && wait == 0 {
		reserved = max(limit, 0)
	}
	ch.reserved += reserved
	d.reset(k.queue.FoundQueue)
	ch.unlocked(func() {
		switch {
		case limit <= 0:
		case k.roaming != nil:
			err = k.roaming.pull(ctx, limit, wait > 0, d)
		default:
			err = k.queue.Pull(ctx, limit, wait, d.add)
		}
		if pulled != nil {
			close(pulled)
		}
	})
	k.deliver(d, reserved)
	d.release()
	k.request.Reset()
	if k.ctx.Err() == nil && (budget.IsExhausted(err) || errors.Is(err, api.ErrDamaged)) {
		ch.unlocked(func() { budget.Pause(k.ctx) })
		return nil
	}
	return err
}

// end tells the client why its consumer has ended, unless it knows.
func (k *consumer) end(err error) {
	ch := k.channel
	switch {
	case k.stopped || ch.ctx.Err() != nil:
	case k.finishing:
		k.stop()
	case errors.Is(err, api.ErrNotFound) || errors.Is(context.Cause(k.ctx), api.ErrNotFound):
		k.stop()
		if ch.hearsCancel {
			ch.send(ch.reply(basicCancel).shortString(k.tag).bit(true))
		}
	default:
		ch.failAside(exceptionOf(err, basicConsume))
	}
}

type cancelRequest struct {
	tag    string
	noWait bool
}

func (m *cancelRequest) read(r *reader) {
	m.tag = r.ShortString()
	r.bits(&m.noWait)
}

func (m *cancelRequest) run(ch *channel) error {
	if k := ch.consumers[m.tag]; k != nil {
		k.finish()
	} else if ch.replies != nil && ch.replies.tag == m.tag {
		ch.stopReplies()
	}
	if ch.catchUp() == nil && !m.noWait && !ch.closed {
		ch.send(ch.reply(basicCancel.ok()).shortString(m.tag))
	}
	return nil
}

// finish has a consumer whose client still reads stop itself, after one last pull.
func (k *consumer) finish() {
	k.finishing = true
	k.cancel(nil)
	k.channel.unsteady = append(k.channel.unsteady, k.done)
}
