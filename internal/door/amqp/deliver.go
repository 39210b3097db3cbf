package amqp

import (
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// delivery is a message that has been pulled. It shares the memory of its block.
type delivery struct {
	receipt
	redelivered   bool
	exchange, key string
	content
}

// deliveries gathers those of one pull.
type deliveries struct {
	queue *broker.FoundQueue
	list  []delivery
	count int // that the pull gave
	byGet bool
	// topic is that of the last, whose exchange and key the next mostly has too.
	topic, exchange, key string
}

func (d *deliveries) reset(queue *broker.FoundQueue) { *d = deliveries{queue: queue, list: d.list[:0]} }

// spareLists has the long ones that consumers have used, since one that waits is charged for none.
var spareLists sync.Pool // of *[]delivery

const maxKeptDeliveries = 16

// release follows the delivery of the list.
func (d *deliveries) release() {
	if cap(d.list) > maxKeptDeliveries {
		spareLists.Put(new(d.list[:0]))
		d.list = nil
	}
}

func (d *deliveries) add(p *broker.DeliveryBatch) {
	if cap(d.list) == 0 && !d.byGet {
		if spare, ok := spareLists.Get().(*[]delivery); ok {
			d.list = *spare
		}
	}
	if p.First.Topic != d.topic {
		d.topic = p.First.Topic
		d.exchange, d.key = broker.RoutingOf(d.topic)
	}
	for place := range p.Count {
		one := delivery{receipt: receipt{Held: d.queue.HeldOf(p, place)}, redelivered: p.First.Attempt > 1, exchange: d.exchange, key: d.key}
		if envelope.IsAMQP(p.First.Envelope) {
			one.properties = propertiesOf(&p.First.Record, 0, 0)
			_, one.body = p.KeyValue(place)
		} else {
			one.content = foreignContent(p, place)
		}
		if (one.redelivered || d.byGet) && countsDeliveries(d.queue) {
			properties, _ := amqpform.ParseProperties(one.properties)
			properties.SetHeader("x-delivery-count", amqpform.Long(int64(p.First.Attempt-1)))
			one.properties = string(properties.Append(nil))
		}
		d.list = append(d.list, one)
	}
	d.count = len(d.list)
}

func foreignContent(p *broker.DeliveryBatch, place int) content {
	var d api.Delivery
	var stored record.Record
	p.Unpack(place, &d)
	p.Stored(place, &stored)
	return content{propertiesOf(&d.Record, stored.Priority, stored.TTL), d.Value}
}

// propertiesOf returns those that a consumer sees. The priority and the TTL are for a message from another door.
func propertiesOf(r *api.Record, priority uint8, ttl time.Duration) string {
	encoded, ok := envelope.AMQP(r.Envelope)
	switch {
	case !ok:
		properties := amqpform.PropertiesOf(r, priority, ttl)
		return string(properties.Append(nil))
	case envelope.HasCopies(r.Envelope):
		return withoutBCC(encoded)
	}
	return encoded
}

func withoutBCC(encoded string) string {
	properties, _ := amqpform.ParseProperties(encoded)
	properties.Headers = properties.Headers.Without(amqpform.BCC)
	return string(properties.Append(nil))
}

// countsDeliveries reports a queue that was declared as one of those for which RabbitMQ does.
func countsDeliveries(q *broker.FoundQueue) bool {
	if q.Declaration == nil {
		return false
	}
	kind, _ := q.Declaration.Arguments.Get(argumentQueueType)
	return kind.Data == "quorum"
}

// pieceBytes is about how many bytes of deliveries are written at once.
const pieceBytes = 256 << 10

// deliver sends what has been pulled, a piece at a time as the client reads, and then gives back the
// credit that was reserved. The messages for which it has none after all go back to their queue.
func (k *consumer) deliver(d *deliveries, reserved int) {
	ch, rest := k.channel, d.list
	var settled settlements
	for len(rest) > 0 && ch.awaitRoom(k) {
		ch.reserved, reserved = ch.reserved-reserved, 0
		n := 0
		for most := min(len(rest), k.credit()); n < most && len(ch.batch.Buf) < pieceBytes; n++ {
			ch.sendDelivery(k.tag, &rest[n])
			if k.noAck {
				settled.add(rest[n].receipt, broker.Acked)
			} else {
				ch.remember(rest[n].receipt, k)
			}
		}
		rest = rest[n:]
		if n == 0 {
			break
		}
		ch.post()
	}
	for i := range rest {
		settled.add(rest[i].receipt, broker.Unsent)
	}
	ch.settleNow(&settled)
	if k.shares() || reserved > 0 {
		ch.reserved -= reserved
		ch.changed.Broadcast()
	}
	clear(d.list)
	if !ch.account.Cover(ch.kept) { // it gets no more until it has acknowledged some, or memory is free
		ch.unlocked(func() { k.awaitMemory() })
	}
}

func (k *consumer) awaitMemory() {
	for covered := false; !covered && budget.Pause(k.ctx); {
		k.channel.mu.Lock()
		covered = k.channel.account.Cover(k.channel.kept)
		k.channel.mu.Unlock()
	}
}

func (ch *channel) sendDelivery(consumerTag string, d *delivery) {
	ch.unacked.lastTag++
	ch.send(ch.reply(basicDeliver).shortString(consumerTag).longLong(ch.unacked.lastTag).bit(d.redelivered).shortString(d.exchange).shortString(d.key))
	ch.batch.Buf = d.append(ch.batch.Buf, ch.number, ch.frameMax)
}

// awaitRoom begins a piece of a consumer's deliveries once few wait to be written, unless it may send no more.
func (ch *channel) awaitRoom(k *consumer) bool {
	return ch.beginPiece(k.ctx.Done(), func() bool { return !ch.closed && !k.stopped })
}

func (ch *channel) beginPiece(stop <-chan struct{}, wanted func() bool) bool {
	var begun bool
	select {
	case ch.room <- struct{}{}:
		begun = true
	default:
		ch.unlocked(func() {
			select {
			case ch.room <- struct{}{}:
				begun = true
			case <-stop:
			}
		})
	}
	if begun && !wanted() {
		<-ch.room
		return false
	}
	if begun {
		ch.writing().Reserve(written(ch.room), 0)
	}
	return begun
}

// written makes room for another piece when the outbox gets to it.
type written chan struct{}

func (written) Ready() bool            { return true }
func (room written) Keep(*wire.Writer) { <-room }
