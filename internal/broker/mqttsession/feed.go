package mqttsession

import (
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// DeliverySeq numbers a queue's deliveries, one after another.
type DeliverySeq = queue.DeliverySeq

// DeliverySeqOf returns that of a delivery.
func DeliverySeqOf(r api.Receipt) DeliverySeq {
	return DeliverySeq(binary.BigEndian.Uint64(r[len(r)-8:]))
}

// feed is the queue of a session or of a shared subscription, as one client reads it.
type feed struct {
	client *Client
	queue  broker.ManagedQueue
}

func (f feed) pull(ctx context.Context, consumer string, limit int, each func(*api.Delivery)) error {
	name := f.queue.Name()
	p := shard.Pull{Namespace: name.Namespace, Queue: name.Name, Consumer: consumer, Limit: limit, Wait: 24 * time.Hour}
	return f.client.shard.Pull(ctx, p, func(int) {}, f.screen(each))
}

// screen hands each the messages of batches, in a delivery that is reused.
func (f feed) screen(each func(*api.Delivery)) func(*shard.DeliveryBatch) {
	d := new(api.Delivery)
	return func(batch *shard.DeliveryBatch) {
		for place := range batch.Count {
			batch.Unpack(place, d)
			if f.admits(d) {
				each(d)
			}
		}
	}
}

// admits keeps back a message that was queued under rules which have since changed. It
// fails, for an admin to retry or purge.
func (f feed) admits(d *api.Delivery) bool {
	rights, err := f.client.session.Identity().Rights()
	if err != nil {
		// The connection is being ended. A session's lease waits for the next one.
		if strings.HasPrefix(f.queue.Name().Name, SharePrefix) {
			f.queue.Settle(broker.Settlement{Verb: broker.Release, Receipts: []api.Receipt{d.Receipt}})
		}
		return false
	}
	if _, copied := envelope.Addressee(d.Envelope); rights.Reads(d.Topic) || (!copied && f.queue.Shows(&d.Record)) {
		return true
	}
	f.GiveUp("the subscribe rule of the client's role refuses the topic", d.Receipt)
	return false
}

// GiveUp fails a delivery that the client cannot or will not take. Should that be lost, it is tried again.
func (f feed) GiveUp(why string, receipt api.Receipt) {
	f.queue.Settle(broker.Settlement{Verb: broker.Fail, Receipts: []api.Receipt{receipt}, Failure: api.Failure{Error: why, Final: true}})
}

// view runs read on the queue, for an answer that no client is given.
func (f feed) view(ctx context.Context, read func(shard.View, machine.QueueView)) error {
	s, name := f.client.shard, f.queue.Name()
	return s.Read(s.Provisional(ctx), func(v shard.View) error {
		q, err := v.Namespace(name.Namespace).Queue(name.Name)
		if err == nil {
			read(v, v.Of(q))
		}
		return err
	})
}
