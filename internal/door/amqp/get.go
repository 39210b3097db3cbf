package amqp

import (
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
	if err := q.Hold(budget.With(ch.ctx, ch.request), ch.consumerName(""), pulled.add); err != nil {
		return ch.queueNamed(q.Name).missing(err)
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
		ch.settlements.Add(d.held, broker.Acked)
	} else {
		ch.remember(d.held, nil)
	}
	return nil
}
