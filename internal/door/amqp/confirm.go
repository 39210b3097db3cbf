package amqp

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

type confirmRequest struct{ noWait bool }

func (m *confirmRequest) read(r *reader) { r.bits(&m.noWait) }

func (m *confirmRequest) run(ch *channel) error {
	if ch.tx != nil {
		return preconditionFailed.with("cannot switch from tx to confirm mode")
	}
	ch.confirms = true
	ch.answer(confirmSelect.ok(), m.noWait)
	return nil
}

// messageCost is about what a message takes beside its bytes, while its connection keeps it.
const messageCost = 384

// proposePublishes proposes what has been gathered, and keeps a place among the replies for the verdict.
func (c *conn) proposePublishes() {
	p := &c.gathered
	p.round++
	if len(p.messages) == 0 {
		return
	}
	ctx := budget.With(c.server.Alive, c.request)
	defer c.request.Reset()
	ch := p.channel
	v := &verdict{channel: ch, outcomes: c.publishEach(ctx, p.messages), count: len(p.messages), returns: p.returns}
	if ch.confirms {
		v.first, ch.published = ch.published+1, ch.published+uint64(v.count)
	} else {
		c.watch(v)
	}
	if !ch.closed {
		c.writing().Reserve(v, p.bytes+v.count*messageCost/4)
	}
	clear(p.messages)
	*p = publishes{messages: p.messages[:0], round: p.round}
	if cap(p.messages)*messageCost > cap(c.in.buf)*4 { // it shrinks with the buffer that it is filled from
		p.messages = nil
	}
}

func (c *conn) publishEach(ctx context.Context, messages []api.Message) outcomes {
	if c.isWide() {
		if indexes := c.guard.SlicesOf(ctx, messages); indexes != nil {
			return c.scatter(ctx, messages, indexes)
		}
	}
	return c.publishHere(ctx, messages)
}

func (c *conn) publishHere(ctx context.Context, messages []api.Message) outcomes {
	batch := func(from, to int) *broker.Pending {
		return c.whileBlocked(func() *broker.Pending { return c.session.ProposeEach(ctx, c.guard, messages[from:to]) })
	}
	each := broker.EachInParts(len(messages), batch, func(i int) *broker.Pending {
		return c.session.Publish(ctx, c.guard.Name(), messages[i:i+1], broker.RequestID{})
	})
	c.note(each.Decided)
	return ownOutcomes{each}
}

// outcomes is what becomes of messages that are each published or refused by themselves.
type outcomes interface {
	ready() bool
	// await fails only with its context.
	await(context.Context) error
	// Of is for when they are ready.
	Of(place int) (*api.PublishResult, error)
}

type ownOutcomes struct{ *broker.Outcomes }

func (o ownOutcomes) ready() bool { return o.Decided.Ready() }

func (o ownOutcomes) await(ctx context.Context) error {
	_, err := o.Decided.Wait(ctx)
	return err
}

// verdict tells a publisher what has become of some messages: by returns, and by confirms if it has asked for those.
type verdict struct {
	channel  *channel
	outcomes outcomes
	count    int
	// first is the number of the first in the confirms, or zero.
	first   uint64
	returns []mandatory
	// passed reports that all are known to have been accepted.
	passed atomic.Bool
}

func (v *verdict) Ready() bool { return v.outcomes.ready() }

// Keep runs on the outbox's goroutine, which must never wait for the connection's lock.
func (v *verdict) Keep(w *wire.Writer) {
	ch := v.channel
	_ = v.outcomes.await(context.Background()) // which never ends
	for _, m := range v.returns {
		if result, err := v.outcomes.Of(m.place); err == nil {
			w.Buf = m.appendIfUnrouted(w.Buf, ch, result)
		}
	}
	if v.first != 0 {
		w.Buf = v.appendConfirms(w.Buf)
	} else if err := v.refusal(); err != nil {
		go ch.failLater(exceptionOf(err, basicPublish))
	} else {
		v.passed.Store(true)
	}
}

func isRouted(result *api.PublishResult) bool {
	return result.Stored || result.Queues+result.Subscribers > 0
}

func (m *mandatory) appendIfUnrouted(buf []byte, ch *channel, result *api.PublishResult) []byte {
	if isRouted(result) {
		return buf
	}
	buf = beginMethod(buf, ch.number, basicReturn).short(noRoute.number).shortString(noRoute.name).shortString(m.exchange).shortString(m.key).end()
	return content{withoutBCC(m.properties), m.body}.append(buf, ch.number, ch.frameMax)
}

// appendConfirms sends one for each stretch of messages that were all accepted, or all refused.
func (v *verdict) appendConfirms(buf []byte) []byte {
	_, err := v.outcomes.Of(0)
	for from, to := 0, 1; from < v.count; to++ {
		var next error
		if to < v.count {
			_, next = v.outcomes.Of(to)
			if (next == nil) == (err == nil) {
				continue
			}
		}
		id := basicAck
		if err != nil {
			id = basicNack
			v.noteNack(err)
		}
		buf = beginMethod(buf, v.channel.number, id).longLong(v.first + uint64(to) - 1).bit(to-from > 1).end()
		from, err = to, next
	}
	return buf
}

// noteNack logs the cause, for which a nack has no place. The broker logs a full queue itself.
func (v *verdict) noteNack(err error) {
	if ch := v.channel; !errors.Is(err, api.ErrQueueFull) {
		ch.server.Clients.Note("refused a publish", ch.remote(), ch.name, err)
	}
}

func (v *verdict) refusal() error {
	for place := range v.count {
		if _, err := v.outcomes.Of(place); err != nil {
			return err
		}
	}
	return nil
}

// closeIfRefused is for the holder of the lock, once the outcomes are decided.
func (v *verdict) closeIfRefused() {
	if v.passed.Load() {
		return
	}
	if err := v.refusal(); err != nil {
		v.channel.failAside(exceptionOf(err, basicPublish))
	}
}
