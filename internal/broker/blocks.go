package broker

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxBlockBytes bounds the messages of a block, beyond its first. A reader of one of them
// has to load, verify and cache them all.
const maxBlockBytes = 256 << 10

// partitionBatch is messages of a publish that go to one partition, in one block.
type partitionBatch struct {
	source      record.Source
	compression api.Compression
	bytes       int
	// first and last are places. Each of its messages leads to the next.
	first, last int32
}

// parts encodes the messages as blocks.
func (d *preparedPublish) parts() ([]machine.Part, error) {
	batches, next := d.batches()
	builder := record.Builders.Get().(*record.Builder)
	defer record.Builders.Put(builder)
	parts := make([]machine.Part, len(batches))
	var r record.Record
	for i, batch := range batches {
		builder.Start(make([]byte, 0, batch.bytes+messageOverhead))
		for place := batch.first; ; place++ {
			d.record(int(place), &r)
			builder.Add(&r)
			if place == batch.last {
				break
			}
			if next != nil {
				place = next[place] - 1
			}
		}
		block, err := builder.FinishBlock(batch.compression)
		if err != nil {
			return nil, err
		}
		parts[i] = machine.Part{Source: batch.source, Body: block.Body(), Block: block}
	}
	return parts, nil
}

// batches sorts the messages into blocks, and returns for each message the place of the next in
// its block. That is nil if all go in one.
func (d *preparedPublish) batches() (batches []partitionBatch, next []int32) {
	var to destination
	if d.destinations != nil {
		to = d.destinations[0]
	}
	if len(d.messages) == 1 || (d.destinations == nil && d.bytes <= maxBlockBytes) {
		return []partitionBatch{{to.source, to.compression(), d.bytes, 0, int32(len(d.messages) - 1)}}, nil
	}
	next = make([]int32, len(d.messages))
	var open record.SourceMap[int] // each partition's last batch
	for place := range int32(len(d.messages)) {
		if d.destinations != nil {
			to = d.destinations[place]
		}
		bytes := storedSize(&d.messages[place])
		if i, known := open.Get(to.source); known && (d.whole || batches[i].bytes+bytes <= maxBlockBytes) {
			batch := &batches[i]
			next[batch.last], batch.last, batch.bytes = place, place, batch.bytes+bytes
		} else {
			open.Put(to.source, len(batches))
			batches = append(batches, partitionBatch{to.source, to.compression(), bytes, place, place})
		}
	}
	return batches, next
}

// storedSize is about what a message takes in a block.
func storedSize(m *api.Message) int {
	size := len(m.Topic) + len(m.Key) + len(m.Value) + len(m.DedupID) + len(m.Envelope) + len(m.ReplyTo) + len(m.CorrelationID) + messageOverhead
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value) + 2
	}
	return size
}

// record sets r to the message at a place. It must be zero, or another message of the same publish.
func (d *preparedPublish) record(place int, r *record.Record) {
	m := &d.messages[place]
	r.Place, r.Topic, r.Queue, r.From, r.User, r.DedupID = place, m.Topic, m.Queue, m.From, d.namespace.user, m.DedupID
	r.Key, r.Value, r.Headers, r.ReplyTo, r.CorrelationID = m.Key, m.Value, m.Headers, m.ReplyTo, m.CorrelationID
	r.Timestamp, r.DeliverAt = record.TimeOf(m.Timestamp), record.TimeOf(m.DeliverAt)
	r.DeliverAfter, r.TTL, r.Priority, r.Envelope = m.DeliverAfter, m.TTL, uint8(m.Priority), envelope.Of(m)
	r.NullHeaders = record.NullHeaders(envelope.NullHeaders(m.Envelope))
	if d.users != nil {
		r.User = d.users[place]
	}
	if d.deadIn != nil {
		r.DeadIn = d.deadIn[place]
	}
	if r.Topic == "" {
		r.Topic = directPrefix + m.Queue
	}
	if r.Key == nil && d.destinations != nil {
		r.Key = d.destinations[place].key(m)
	}
	if r.Timestamp != 0 && d.destinations != nil && !d.admitted && d.destinations[place].replacesTimestamps() {
		r.Timestamp = 0
	}
}
