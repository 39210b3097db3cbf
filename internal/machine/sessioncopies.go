package machine

import (
	"cmp"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Apply depends on these, so only a new format can change them.
const (
	// subscribeRoom is what the copies of a subscribe may take. Ticks make the rest, and know the disk.
	subscribeRoom = 64 << 10
	// maxOfferWork bounds the offers of one operation, in the bytes that they read. A step's
	// seeks count as offerStepWork, and each message as offerMessageWork more than its size.
	maxOfferWork     = 4 << 20
	offerStepWork    = 16 << 10
	offerMessageWork = 1 << 10
	// ownCopiesBacklog is how many bytes in a session's queue hold back the copies that it cannot share.
	ownCopiesBacklog = 256 << 10
	// offerPause is how long an offer waits for room, on the disk or in its queue.
	offerPause = time.Second
)

// offerBudget is what is left to the offers of one operation.
type offerBudget struct {
	room int64 // for new copies
	work int
}

func newOfferBudget(room int64) *offerBudget { return &offerBudget{room, maxOfferWork} }

// offerStep gives a session the messages of one step of a search.
type offerStep struct {
	m       *Machine
	q       *queueState
	offer   *offer
	budget  *offerBudget
	builder *record.Builder // of the new copies
	found   []offered
	load    queue.Load
	// lacksRoom reports that the step has stopped short of a message.
	lacksRoom bool
}

// offered is a message of an offerStep. A new copy has no source yet, and its place as its offset.
type offered struct {
	retained.Copy
	expires record.Time
	key     queue.KeyHash
	shareAs string // its topic, if it is new and others may have it too
}

// makeOffer takes one step, and reports whether there was room for all of it.
func (m *Machine) makeOffer(q *queueState, o *offer, most int, budget *offerBudget) (hadRoom bool) {
	s := offerStep{m: m, q: q, offer: o, budget: budget, builder: record.Builders.Get().(*record.Builder)}
	defer record.Builders.Put(s.builder)
	s.builder.Start(nil)
	budget.work -= offerStepWork
	m.retained.Step(q.namespace.id(), &o.search, m.now, most, s.take)
	s.storeCopies()
	for _, one := range s.found {
		run := queue.Run{Source: one.Source, Offset: one.Offset, Count: 1, Bytes: one.Bytes, Expires: one.expires, Key: one.key, Expendable: one.QoS == 0}
		q.AddAgain(m.now, run, 0)
	}
	q.Shed(q.qos0Bound())
	return !s.lacksRoom
}

// take reports false if the search has to come back to the message.
func (s *offerStep) take(block *record.Block, expires record.Time) bool {
	var r record.Record
	block.Record(0, &r)
	s.budget.work -= offerMessageWork + r.Size()
	if s.offer.noLocal && r.From == s.q.clientID() {
		return true
	}
	copied := s.offer.address(&r, block.Time, s.m.now, expires)
	to, size := retained.Address{QoS: envelope.QoS(copied.Envelope), ID: s.offer.id}, int64(copied.Size())
	copies := s.m.retained.Copies(s.q.namespace.id(), r.Topic)
	shared, exists := copies.For(to)
	if exists {
		size = int64(shared.Bytes)
	}

	s.q.session.needsOwnCopy = !exists && copies.Full()
	refused := to.QoS > 0 && s.q.Config.Overflow == api.OverflowReject && !s.q.Fits(s.load.Messages+1, s.load.Bytes+size)
	switch {
	case refused && s.q.Config.MaxBytes > 0 && size > s.q.Config.MaxBytes:
		return true // it can never fit, and is still retained
	case s.q.session.needsOwnCopy && !s.q.takesOwnCopies(s.load.Bytes):
		return false
	case refused || (!exists && size > s.budget.room):
		s.lacksRoom = true
		return false
	}

	one := offered{Copy: shared, expires: expires}
	if !exists {
		copied.Place = s.builder.Len()
		one.Copy = retained.Copy{Address: to, Offset: record.Offset(copied.Place), Bytes: uint32(size)}
		s.builder.Add(&copied)
		s.budget.room -= size
	}
	if !exists && !copies.Full() {
		one.shareAs = r.Topic
	}
	if s.q.Config.Order == api.OrderKey {
		one.key = queue.HashKey(r.Key)
	}
	s.found, s.load = append(s.found, one), queue.Load{Messages: s.load.Messages + 1, Bytes: s.load.Bytes + size}
	return true
}

// takesOwnCopies reports whether a session's client is there, and has taken nearly all before them.
func (q *queueState) takesOwnCopies(arriving int64) bool {
	return q.session.connection != 0 && q.Bytes()+arriving < ownCopiesBacklog
}

// storeCopies appends the new ones to the hidden log.
func (s *offerStep) storeCopies() {
	if s.builder.Len() == 0 {
		return
	}
	p := part{Part: Part{Body: s.builder.Finish(api.CompressionNone)}, wanted: true}
	if err := p.Decode(); err != nil {
		panic(err) // the body was made just now
	}
	s.m.serial++
	s.m.appendPart(s.q.namespace, &p, dedup.Sequence{})
	for i := range s.found {
		one := &s.found[i]
		if one.Source.Log == 0 {
			one.Source, one.Offset = p.Source, p.base+one.Offset
		}
		if one.shareAs != "" {
			s.m.retained.Share(s.q.namespace.id(), one.shareAs, one.Copy)
		}
	}
}

// address returns a retained message as the offer's subscription is sent it.
func (o *offer) address(r *record.Record, published, now, expires record.Time) record.Record {
	copied := record.Record{
		Topic: r.Topic, From: r.From, User: r.User, ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
		Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: cmp.Or(r.Timestamp, published),
		Envelope: envelope.Address(r.Envelope, min(o.qos, envelope.QoS(r.Envelope)), true, o.id),
	}
	if expires != 0 {
		copied.TTL = record.Between(now, expires)
	}
	return copied
}
