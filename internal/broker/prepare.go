package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// directPrefix starts the topic of a message that names only a queue.
const directPrefix = "direct:"

// preparedPublish is a publish that has been checked and placed, but not yet encoded.
type preparedPublish struct {
	namespace namespace
	messages  []api.Message
	bytes     int
	// wanted reports whether anything durable may want one of the messages.
	wanted bool
	// placements has one for each message, or is nil if all go to the hidden log.
	placements []placement
	// nullHeaders is that of a [Batch].
	nullHeaders map[int]record.NullHeaders
	// users is that of a [Settlement].
	users []string
}

func (n namespace) prepare(ctx context.Context, messages []api.Message) (d preparedPublish, err error) {
	d = preparedPublish{namespace: n, messages: messages}
	d.bytes, err = n.b.checkMessages(messages)
	if err != nil {
		return d, err
	}
	var validate schemas.Validator
	err = n.lookup(n.b.shard.Provisional(ctx), func(s machine.Namespace) error {
		validate = s.Schemas().Validator()
		if err := d.place(s); err != nil {
			return err
		}
		d.wanted = d.placements != nil || d.isWanted(s) || (n.b.shard.IsReplica() && isAnswered(messages))
		return nil
	})
	for i := 0; err == nil && validate != nil && i < len(messages); i++ {
		if m := &messages[i]; m.Topic != "" && !isTombstone(m) {
			err = validate(m.Topic, m.Value)
			if err != nil {
				err = cmp.Or(n.b.shard.Leads(ctx), machine.InBatch(err, i, len(messages)))
			}
		}
	}
	return d, err
}

// isTombstone reports whether a message only marks a deletion, and so has no value to
// validate: it has a null one, or it clears its topic's retained message.
func isTombstone(m *api.Message) bool { return m.Value == nil || (m.Retain && len(m.Value) == 0) }

// place chooses a partition for each message of a created topic.
func (d *preparedPublish) place(s machine.Namespace) error {
	var to placer
	created := false
	last := "" // the topic that they were found for
	for i := range d.messages {
		m := &d.messages[i]
		if m.Queue != "" {
			continue
		}
		if m.Topic != last {
			to.topic, created = s.Storing(m.Topic)
			to.turns, last = nil, m.Topic
		}
		if !created && m.Partition != nil {
			return machine.InBatch(api.ErrInvalid.Withf("partition chooses a place in a created topic, and %.256q is not in one: create it, or leave out partition", m.Topic), i, len(d.messages))
		}
		if !created {
			continue
		}
		if d.placements == nil {
			d.placements = make([]placement, len(d.messages))
		}
		var err error
		d.placements[i], err = to.place(d.namespace.b.shard, m)
		if err != nil {
			return machine.InBatch(err, i, len(d.messages))
		}
	}
	return nil
}

// isWanted reports whether a queue may want a message, or apply has to judge one.
func (d *preparedPublish) isWanted(s machine.Namespace) bool {
	for i := range d.messages {
		if m := &d.messages[i]; m.Queue != "" || m.DedupID != "" || m.RequireStored || m.Retain {
			return true
		}
	}
	return s.Attracts(d.messages)
}

// isAnswered reports whether a publisher hears what became of its messages, as all
// do but MQTT's at QoS 0. In a cluster, only apply can tell it that no queue wanted
// them: a deposed leader would not know of a new one.
func isAnswered(messages []api.Message) bool {
	return slices.ContainsFunc(messages, func(m api.Message) bool { return envelope.QoS(m.Envelope) > 0 })
}

// encode makes the operation, with one block for each partition.
func (d *preparedPublish) encode(p RequestID) (*machine.PublishOp, error) {
	b := d.namespace.b

	op := &machine.PublishOp{
		Namespace: machine.NamespaceRef{Name: strings.Clone(d.namespace.name), Limit: b.options.Limits.Namespaces},
		Count:     len(d.messages),
		Request:   p,
		Ahead:     b.shard.Ahead(),
	}
	for place := range d.messages {
		if m := &d.messages[place]; m.RequireStored && (!m.Retain || len(m.Value) == 0) {
			op.Required = append(op.Required, place)
		}
		op.Retains = op.Retains || d.messages[place].Retain
		if d.messages[place].DedupID != "" {
			op.DedupWindow = b.options.DedupWindow
		}
	}
	builder := record.Builders.Get().(*record.Builder)
	defer record.Builders.Put(builder)
	for _, batch := range d.batches() {
		builder.Start(make([]byte, 0, batch.bytes+messageOverhead))
		for i := range batch.count {
			place := i
			if batch.places != nil {
				place = int(batch.places[i])
			}
			r := d.record(place)
			builder.Add(&r)
		}
		part := machine.Part{Source: batch.source, Body: builder.Finish(batch.compression)}
		if err := part.Decode(); err != nil {
			return nil, err
		}
		op.Parts = append(op.Parts, part)
	}
	return op, nil
}

// partitionBatch is the messages of a publish that go to one partition.
type partitionBatch struct {
	source       record.Source
	compression  api.Compression
	count, bytes int
	places       []int32 // nil if it is all of them
}

func (d *preparedPublish) batches() []partitionBatch {
	if d.placements == nil {
		return []partitionBatch{{count: len(d.messages), bytes: d.bytes}}
	}
	var batches []partitionBatch
	index := map[record.Source]int{}
	for place := range d.placements {
		p, m := &d.placements[place], &d.messages[place]
		i, known := index[p.source]
		if !known {
			i, index[p.source] = len(batches), len(batches)
			batches = append(batches, partitionBatch{source: p.source, compression: p.compression})
		}
		s := &batches[i]
		s.count, s.places = s.count+1, append(s.places, int32(place))
		s.bytes += len(m.Topic) + len(m.Key) + len(m.Value) + messageOverhead
	}
	return batches
}

func (d *preparedPublish) record(place int) record.Record {
	m := &d.messages[place]
	r := record.Record{
		Place: place, Topic: m.Topic, Queue: m.Queue, From: m.From, User: d.namespace.user, DedupID: m.DedupID,
		Key: m.Key, Value: m.Value, Headers: m.Headers,
		Timestamp: record.TimeOf(m.Timestamp), DeliverAt: record.TimeOf(m.DeliverAt),
		DeliverAfter: m.DeliverAfter, TTL: m.TTL, Priority: uint8(m.Priority), Envelope: envelope.Of(m),
	}
	if d.nullHeaders != nil {
		r.NullHeaders = d.nullHeaders[place]
	}
	if d.users != nil {
		r.User = d.users[place]
	}
	if r.Topic == "" {
		r.Topic = directPrefix + m.Queue
	}
	if r.Key == nil && d.placements != nil {
		r.Key = d.placements[place].levelKey
	}
	return r
}
