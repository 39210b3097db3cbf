package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/record"
)

// directPrefix starts the topic of a message that names only a queue.
const directPrefix = "direct:"

// draft is a publish that has been checked and placed, but not yet encoded.
type draft struct {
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

func (n namespace) draft(ctx context.Context, messages []api.Message) (d draft, err error) {
	d = draft{namespace: n, messages: messages}
	if d.bytes, err = n.b.checkMessages(messages); err != nil {
		return d, err
	}
	var validate validator
	err = n.lookup(n.b.Provisional(ctx), func(s *space) error {
		validate = s.schemas.validator()
		if err := d.place(s); err != nil {
			return err
		}
		d.wanted = d.placements != nil || d.isWanted(s) || (n.b.replica != nil && isAnswered(messages))
		return nil
	})
	for i := 0; err == nil && validate != nil && i < len(messages); i++ {
		if m := &messages[i]; m.Topic != "" && !isTombstone(m) {
			if err = validate(m.Topic, m.Value); err != nil {
				err = cmp.Or(n.b.confirm(ctx), inBatch(err, i, len(messages)))
			}
		}
	}
	return d, err
}

// isTombstone reports whether a message only marks a deletion, and so has no value to
// validate: it has a null one, or it clears its topic's retained message.
func isTombstone(m *api.Message) bool { return m.Value == nil || (m.Retain && len(m.Value) == 0) }

// place chooses a partition for each message of a created topic.
func (d *draft) place(s *space) error {
	var t *topic
	last := "" // the topic that t was found for
	for i := range d.messages {
		m := &d.messages[i]
		if m.Queue != "" {
			continue
		}
		if m.Topic != last {
			t, last = s.storing(m.Topic), m.Topic
		}
		if t == nil && m.Partition != nil {
			return inBatch(api.ErrInvalid.Withf("partition chooses a place in a created topic, and %.256q is not in one: create it, or leave out partition", m.Topic), i, len(d.messages))
		}
		if t == nil {
			continue
		}
		if d.placements == nil {
			d.placements = make([]placement, len(d.messages))
		}
		var err error
		if d.placements[i], err = t.place(m); err != nil {
			return inBatch(err, i, len(d.messages))
		}
	}
	return nil
}

// isWanted reports whether a queue may want a message, or apply has to judge one.
func (d *draft) isWanted(s *space) bool {
	var room [8]*mailbox
	var matches []*mailbox
	last := ""
	for i := range d.messages {
		m := &d.messages[i]
		if m.Queue != "" || m.DedupID != "" || m.RequireStored || m.Retain {
			return true
		}
		if m.Topic != last && s.routes.Len() > 0 {
			matches, last = s.routes.Match(m.Topic, room[:0]), m.Topic
		}
		if slices.ContainsFunc(matches, func(box *mailbox) bool { return box.selector.Admits(m.Headers, m.From) }) {
			return true
		}
	}
	return false
}

// isAnswered reports whether a publisher hears what became of its messages, as all
// do but MQTT's at QoS 0. In a cluster, only apply can tell it that no queue wanted
// them: a deposed leader would not know of a new one.
func isAnswered(messages []api.Message) bool {
	return slices.ContainsFunc(messages, func(m api.Message) bool { return envelope.QoS(m.Envelope) > 0 })
}

var builders = sync.Pool{New: func() any { return new(record.Builder) }}

// encode makes the operation, with one block for each partition.
func (d *draft) encode(p Producer) (*publishOp, error) {
	b := d.namespace.b
	_, ahead := b.clock.read()
	op := &publishOp{
		space:    spaceRef{strings.Clone(d.namespace.name), b.options.Limits.Namespaces},
		count:    len(d.messages),
		producer: p,
		ahead:    ahead,
	}
	for place := range d.messages {
		if m := &d.messages[place]; m.RequireStored && (!m.Retain || len(m.Value) == 0) {
			op.required = append(op.required, place)
		}
		op.retains = op.retains || d.messages[place].Retain
		if d.messages[place].DedupID != "" {
			op.dedupWindow = b.options.DedupWindow
		}
	}
	builder := builders.Get().(*record.Builder)
	defer builders.Put(builder)
	for _, share := range d.shares() {
		builder.Start(make([]byte, 0, share.bytes+messageOverhead))
		for i := range share.count {
			place := i
			if share.places != nil {
				place = int(share.places[i])
			}
			r := d.record(place)
			builder.Add(&r)
		}
		part := part{source: share.source, body: builder.Finish(share.compression)}
		if err := part.decode(); err != nil {
			return nil, err
		}
		op.parts = append(op.parts, part)
	}
	return op, nil
}

// share is the messages of a draft that go to one partition.
type share struct {
	source       record.Source
	compression  api.Compression
	count, bytes int
	places       []int32 // nil if it is all of them
}

func (d *draft) shares() []share {
	if d.placements == nil {
		return []share{{count: len(d.messages), bytes: d.bytes}}
	}
	var shares []share
	index := map[record.Source]int{}
	for place := range d.placements {
		p, m := &d.placements[place], &d.messages[place]
		i, known := index[p.source]
		if !known {
			i, index[p.source] = len(shares), len(shares)
			shares = append(shares, share{source: p.source, compression: p.compression})
		}
		s := &shares[i]
		s.count, s.places = s.count+1, append(s.places, int32(place))
		s.bytes += len(m.Topic) + len(m.Key) + len(m.Value) + messageOverhead
	}
	return shares
}

func (d *draft) record(place int) record.Record {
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
