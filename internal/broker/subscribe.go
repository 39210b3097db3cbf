package broker

import (
	"context"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// maxBufferBytes bounds what one subscriber may ask the broker to hold for it.
const maxBufferBytes = 1 << 30

// openSubscription returns a buffer whose first Close also calls closed. It checks no rights.
func (g Guard) openSubscription(ctx context.Context, c api.SubscribeConfig, closed func()) (*live.Buffer, error) {
	n := g.n
	if err := n.lookup(ctx, func(machine.Namespace) error { return nil }); err != nil {
		return nil, err
	}
	if len(c.Filters) == 0 {
		return nil, api.ErrInvalid.Withf(`a subscription needs a filter: give one, such as "orders/#"`)
	}
	if c.BufferBytes < 0 || c.BufferBytes > maxBufferBytes {
		return nil, api.ErrInvalid.Withf("a subscription's buffer cannot be %d bytes: it must be from 0 to %s", c.BufferBytes, size.Text(maxBufferBytes))
	}
	spec := route.Spec{Filters: c.Filters, Syntax: c.Syntax, MatchHeaders: c.MatchHeaders, ExcludeFrom: c.ExcludeFrom, Where: c.Where, Scope: selector.WithValue}
	wanted, err := compileNew(spec, n.b.options.Limits)
	if err != nil {
		return nil, err
	}
	var cancel func()
	buffer := live.NewBuffer(c.BufferBytes, func() {
		cancel()
		closed()
	})
	buffer.FailAtBreak(ErrBreak)
	cancel = g.listen(spec, wanted, buffer, "")
	if err := buffer.Err(); budget.IsExhausted(err) {
		cancel()
		return nil, err
	}
	return buffer, nil
}

// broadcast is the messages of one publish on their way to subscriptions.
type broadcast struct {
	records    []api.Record
	priorities []uint8
	places     []int // of each record in the publish
	counts     []int
}

// maxKeptRecords keeps one huge publish from holding its memory in the pool.
const maxKeptRecords = 1 << 14

var broadcasts = sync.Pool{New: func() any { return new(broadcast) }}

// broadcastFor returns an empty one with room for so many messages.
func broadcastFor(count int) *broadcast {
	bc := broadcasts.Get().(*broadcast)
	bc.records, bc.priorities = slices.Grow(bc.records, count), slices.Grow(bc.priorities, count)
	bc.places, bc.counts = slices.Grow(bc.places, count), slices.Grow(bc.counts, count)
	return bc
}

// add returns the record to fill in for the message at that place.
func (bc *broadcast) add(place int, priority uint8) *api.Record {
	bc.records, bc.priorities = append(bc.records, api.Record{}), append(bc.priorities, priority)
	bc.places, bc.counts = append(bc.places, place), append(bc.counts, 0)
	return &bc.records[len(bc.records)-1]
}

// finish notes in results who got each record, and recycles bc.
func (bc *broadcast) finish(results []api.PublishResult) {
	for i, place := range bc.places {
		results[place].Subscribers = bc.counts[i]
	}
	if cap(bc.records) > maxKeptRecords {
		return
	}
	clear(bc.records)
	bc.records, bc.priorities, bc.places, bc.counts = bc.records[:0], bc.priorities[:0], bc.places[:0], bc.counts[:0]
	broadcasts.Put(bc)
}

// announceUnstored hands subscriptions a publish that skips the journal.
func (n namespace) announceUnstored(messages []api.Message, results []api.PublishResult) {
	if n.b.live.Idle(n.name) {
		return
	}
	bc, now := broadcastFor(len(messages)), n.b.Now()
	for place := range messages {
		m := &messages[place]
		r := bc.add(place, uint8(m.Priority))
		r.Topic, r.Key, r.Value, r.Headers, r.From = m.Topic, m.Key, m.Value, m.Headers, m.From
		r.Envelope = envelope.Of(m)
		r.User, r.ReplyTo, r.CorrelationID = n.user, m.ReplyTo, m.CorrelationID
		r.Timestamp, r.Partition, r.Offset = m.Timestamp, -1, -1
		if m.Timestamp.IsZero() {
			r.Timestamp = now
		}
	}
	n.b.live.Deliver(n.name, bc.records, bc.priorities, bc.counts)
	bc.finish(results)
}

// maxQuickRecords is the most messages of a publish that the commit path hands to subscriptions itself.
const maxQuickRecords = 4096

// announce hands subscriptions a publish of so many bytes that has been applied. It runs on the commit
// path, so unless that is quick it returns the rest of the work, which does not block.
func (b *Broker) announce(namespace string, published *machine.Published, bytes int) shard.Sequel {
	if b.live.Idle(namespace) {
		return nil
	}
	if count := len(published.Results); count > maxQuickRecords {
		return func(done func()) {
			b.live.RunLater(namespace, count, int64(bytes), func() {
				bc := broadcastFor(count)
				published.Broadcast(bc.add)
				b.live.Deliver(namespace, bc.records, bc.priorities, bc.counts)
				bc.finish(published.Results)
				done()
			})
		}
	}
	bc := broadcasts.Get().(*broadcast)
	published.Broadcast(bc.add)
	if b.live.TryDeliver(namespace, bc.records, bc.priorities, bc.counts) {
		bc.finish(published.Results)
		return nil
	}
	return func(done func()) {
		b.live.DeliverLater(namespace, bc.records, bc.priorities, bc.counts, func() {
			bc.finish(published.Results)
			done()
		})
	}
}
