package machine

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// offer is the retained messages that a subscription has yet to be given. They
// are copied into the queue by apply, so none can follow a newer message of its
// topic, and only as the client takes them, so that they push nothing out.
type offer struct {
	search  retained.Search
	qos     uint8
	noLocal bool
	id      uint32
}

func codeOffer(c *codec.Coder, o *offer) {
	o.search.Code(c)
	codec.Uint(c, &o.qos)
	codec.Bool(c, &o.noLocal)
	codec.Uint(c, &o.id)
}

const (
	// offerBacklog is how many pending messages hold offers back.
	offerBacklog = 256
	// offerSteps bounds the steps of searches in one operation.
	offerSteps = 16
)

func (q *queueState) takesOffers() bool {
	return len(q.session.offers) > 0 && q.Counts().Pending < offerBacklog && q.Fits(1, 0)
}

func (m *Machine) makeOffers(q *queueState) {
	session := q.session
	for steps := 0; steps < offerSteps && q.takesOffers(); steps++ {
		room := int64(retained.SearchSeeks)
		if limit := q.Config.MaxMessages; limit > 0 {
			room = min(room, limit-q.Load().Messages)
		}
		m.makeOffer(q, &session.offers[0], int(room))
		if session.offers[0].search.Done {
			session.offers = slices.Delete(session.offers, 0, 1)
		}
		m.changeSession(q)
	}
}

func (m *Machine) makeOffer(q *queueState, o *offer, most int) {
	builder := record.Builders.Get().(*record.Builder)
	defer record.Builders.Put(builder)
	builder.Start(nil)
	var r record.Record
	m.retained.Step(q.namespace.id(), &o.search, m.now, most, func(block *record.Block, expires record.Time) {
		block.Record(0, &r)
		if o.noLocal && r.From == q.clientID() {
			return
		}
		copied := record.Record{
			Place: builder.Len(), Queue: q.name, Topic: r.Topic, From: r.From, User: r.User, ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
			Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: cmp.Or(r.Timestamp, block.Time),
			Envelope: envelope.Address(r.Envelope, min(o.qos, envelope.QoS(r.Envelope)), true, o.id),
		}
		if expires != 0 {
			copied.TTL = record.Between(m.now, expires)
		}
		builder.Add(&copied)
	})
	if count := builder.Len(); count > 0 {
		op := PublishOp{Namespace: NamespaceRef{Name: q.namespace.name}, Count: count, Parts: []Part{{Body: builder.Finish(api.CompressionNone)}}}
		// A queue that refuses them is past max_bytes. They are still retained.
		_, _ = m.publish(&op, dedup.Sequence{})
	}
}
