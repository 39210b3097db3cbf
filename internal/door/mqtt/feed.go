package mqtt

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// startFeed runs a feed, whose failure ends the connection.
func (c *conn) startFeed(feed func() error) {
	c.feeds.Go(func() {
		if err := feed(); err != nil {
			c.end(err)
		}
	})
}

func (c *conn) stopFeeds() {
	c.stopFeeding()
	c.mu.Lock()
	c.changed.Broadcast()
	c.mu.Unlock()
	c.feeds.Wait()
}

// pay waits for the memory to send a message that no pull has charged for, if it is large.
// It lets go of the lock meanwhile, if the caller has it.
func (c *conn) pay(request *budget.Request, r *api.Record, locked bool) error {
	if len(r.Value) <= budget.Small {
		return nil
	}
	if locked {
		c.mu.Unlock()
		defer c.mu.Lock()
	}
	return request.Insist(c.feeding, 2*len(r.Value)) // the message and its packet
}

// describe overwrites d with a message, at QoS 0. It reports whether the
// message's expiry interval has passed.
func (c *conn) describe(r *api.Record, d *packet.Delivery) (expired bool) {
	*d = packet.Delivery{Topic: r.Topic, Payload: r.Value, Headers: r.Headers, Properties: envelope.Properties(r.Envelope)}
	d.ResponseTopic, d.CorrelationData = r.ReplyTo, r.CorrelationID
	return c.age(r, d)
}

// age notes how long a message has waited, and reports whether that is too long.
func (c *conn) age(r *api.Record, d *packet.Delivery) (expired bool) {
	lifetime, expires := packet.Lifetime(d.Properties)
	if expires {
		d.Waited = c.server.broker.Now().Sub(r.Timestamp)
	}
	return expires && d.Waited >= lifetime
}

// address sets the terms of a delivery that one subscription alone gets.
func address(d *packet.Delivery, qos uint8, retain bool, id uint32) {
	d.QoS, d.Retain = qos, retain
	if id != 0 {
		d.Subscriptions = []uint32{id}
	}
}

// feedFromSession sends what waits in a stored session's queue, after what its
// last connection left unacknowledged.
func (c *conn) feedFromSession(r mqttsession.Resumption) error {
	ctx, request := c.withRequest(c.feeding)
	defer request.Close()
	f := sessionFeed{conn: c, request: request, again: true}
	err := c.mqttSession.Resend(r, f.deliver)
	for f.again = false; err == nil; {
		room, ok := f.finishRound()
		if !ok {
			return nil
		}
		err = c.mqttSession.Pull(ctx, room, f.deliver)
	}
	if f.locked {
		c.mu.Unlock()
	}
	if c.feeding.Err() != nil {
		return nil
	}
	return err
}

// sessionFeed takes the connection's lock at the first message of each pull.
type sessionFeed struct {
	*conn
	request       *budget.Request // of its pulls
	again, locked bool
	done          mqttsession.Progress // those that need no acknowledgement
}

func (f *sessionFeed) lock() {
	if !f.locked {
		f.mu.Lock()
		f.locked = true
	}
}

func (f *sessionFeed) deliver(pulled *api.Delivery) {
	if f.again { // which is no pull, and cannot put messages back
		f.request.Reset()
		if f.pay(f.request, &pulled.Record, f.locked) != nil {
			f.end(budget.ErrExhausted) // and its lease waits for the next connection
			return
		}
	}
	f.lock()
	r, deliverySeq := &pulled.Record, mqttsession.DeliverySeqOf(pulled.Receipt)
	var d packet.Delivery
	f.describe(r, &d) // the queue has dropped what had expired
	wanted := true
	if id, addressed := envelope.Addressee(r.Envelope); addressed {
		address(&d, envelope.QoS(r.Envelope), envelope.Retain(r.Envelope), id)
	} else if matched, wants := f.table.apply(r, deliverySeq, f.clientID, &d); matched {
		wanted = wants
	} else { // it was sent to the queue by name, or its subscription has gone, perhaps with No Local
		d.QoS, wanted = min(envelope.QoS(r.Envelope), 1), r.From != f.clientID
	}
	if d.QoS > 0 {
		d.ID, d.Dup = idOf(deliverySeq), f.again
	} else if f.again {
		wanted = false // it may have been sent, and must not be twice
	}
	if !wanted || (f.send(f.feeding, &d, inflight{deliverySeq: deliverySeq, receipt: pulled.Receipt}) == sent && d.QoS == 0) {
		f.done.Completed = append(f.done.Completed, pulled.Receipt)
	}
}

// finishRound writes what has been encoded, and waits for room to pull more.
func (f *sessionFeed) finishRound() (room int, ok bool) {
	if !f.done.Empty() {
		f.mqttSession.Advance(&f.done)
		f.done.Completed = nil
	}
	f.lock()
	defer f.mu.Unlock()
	f.locked, f.window.resending = false, false
	f.flush()
	f.request.Reset()
	ok = f.awaitRoom(f.feeding, 0)
	return f.window.size - len(f.window.inflight), ok
}
