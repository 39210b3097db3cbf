package amqp

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
)

type getRequest struct {
	queue string
	noAck bool
}

func (m *getRequest) read(r *reader) {
	_, m.queue = r.Short(), r.name()
	r.bits(&m.noAck)
}

// get takes the next message, if there is one. A slice that is away fails it only if no other has any.
func (ch *channel) get(ctx context.Context, q *broker.FoundQueue, d *deliveries) (err error) {
	name := ch.consumerName("")
	if !ch.isWide() {
		return q.Hold(ctx, name, d.add)
	}
	ch.unlocked(func() {
		away := q.Gather(ch.ctx)
		err = ch.links.get(ctx, q, name, d)
		if d.count == 0 {
			err = cmp.Or(err, away)
		}
	})
	if ch.closed && d.count > 0 { // meanwhile
		ch.settlements.add(d.list[0].receipt, broker.Unsent)
	}
	return err
}

func (m *getRequest) run(ch *channel) error {
	q, err := ch.useQueue(m.queue)
	if err != nil {
		return err
	}
	if len(ch.unacked.list)-ch.unacked.settled >= maxUnacked && !m.noAck {
		return preconditionFailed.with("the channel has the limit of %d unacknowledged deliveries: acknowledge some", maxUnacked)
	}
	if err := ch.keep(0); err != nil {
		return err
	}
	defer ch.request.Reset()
	pulled := deliveries{queue: q, byGet: true}
	if err := ch.get(budget.With(ch.ctx, ch.request), q, &pulled); err != nil {
		return ch.queueNamed(q.Name).missing(err)
	}
	if ch.closed {
		return nil
	}
	if pulled.count == 0 {
		ch.send(ch.reply(basicGetEmpty).shortString(""))
		return nil
	}
	d := &pulled.list[0]
	ch.unacked.lastTag++
	ch.send(ch.reply(basicGet.ok()).longLong(ch.unacked.lastTag).bit(d.redelivered).shortString(d.exchange).shortString(d.key).count(max(q.Pending-1, 0)))
	ch.batch.Buf = d.append(ch.batch.Buf, ch.number, ch.frameMax)
	if m.noAck {
		ch.settlements.add(d.receipt, broker.Acked)
	} else {
		ch.remember(d.receipt, nil)
	}
	return nil
}
