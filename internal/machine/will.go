package machine

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Will is a message that is published once its client has been gone for a while,
// or its session ends. It does not change once the broker has it.
type Will struct {
	// Message may have a topic, value, headers, TTL, retain flag, envelope, reply address and correlation id.
	Message api.Message
	Delay   time.Duration
	// Role is the one that its owner's JWT has named. A local user's is looked up.
	Role string

	connection uint64 // that left it
}

func (w *Will) code(c *codec.Coder) {
	m := &w.Message
	codec.String(c, &m.Topic)
	value := string(m.Value)
	codec.String(c, &value)
	if c.Reading() {
		m.Value = []byte(value)
	}
	codec.Slice(c, (*[]api.Header)(&m.Headers), func(c *codec.Coder, h *api.Header) {
		codec.String(c, &h.Key)
		codec.String(c, &h.Value)
	})
	codec.Int(c, &m.TTL)
	codec.Bool(c, &m.Retain)
	codec.String(c, &m.Envelope)
	codec.Int(c, &w.Delay)
	codec.Uint(c, &w.connection)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.String(c, &m.ReplyTo)
		codec.String(c, &m.CorrelationID)
		codec.String(c, &w.Role)
	})
}

// willAt returns when the will is due, or zero.
func (s *mqttSession) willAt() record.Time {
	if s.will == nil || s.connection != 0 {
		return 0
	}
	return min(s.leftAt.Add(s.will.Delay), s.endsAt())
}

// nextWillTry is willAt, or later for one that has found no room.
func (s *mqttSession) nextWillTry() record.Time {
	if at := s.willAt(); at != 0 {
		return max(at, s.willRetry)
	}
	return 0
}

// LacksRoom reports whether a publish was refused for a reason that passes.
func LacksRoom(refusal error) bool {
	return errors.Is(refusal, api.ErrQueueFull) || errors.Is(refusal, api.ErrDiskFull)
}

// DueWill is all that it takes to publish a will, with no lock held.
type DueWill struct {
	Connection                     ConnectionID
	Namespace, Owner, Role, Client string
	Message                        api.Message
}

func (q *queueState) dueWill() DueWill {
	session := q.session
	return DueWill{Connection: ConnectionID{Queue: q.ID(), Number: session.will.connection}, Namespace: q.namespace.name, Owner: session.owner, Role: session.will.Role, Client: q.clientID(), Message: session.will.Message}
}

// WillOp takes a will from its session and publishes it, unless it has gone since.
// A refusal of its message is that of what it has [Published].
type WillOp struct {
	Connection ConnectionID
	Publish    *PublishOp // nil if it was refused already
	// Retry leaves the will in its session if it finds no room, or was refused already.
	Retry bool
}

func (op *WillOp) code(c *codec.Coder) {
	op.Connection.code(c)
	codeOptional(c, &op.Publish, (*PublishOp).code)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Bool(c, &op.Retry) })
}

func (op *WillOp) apply(m *Machine) error {
	q := m.named(op.Connection.Queue)
	if q == nil || q.session == nil || q.session.will == nil || q.session.will.connection != op.Connection.Number {
		return nil
	}
	session, stays := q.session, op.Retry
	if op.Publish != nil {
		err := op.Publish.apply(m)
		if err != nil {
			m.result.Published = &Published{Refusal: err}
		}
		stays = stays && LacksRoom(err)
	}
	if stays { // for as long again as it has waited
		session.willRetry = m.now.Add(min(max(record.Between(session.willAt(), m.now), time.Second), time.Minute))
	} else {
		session.will = nil
	}
	m.changeSession(q)
	m.tendSession(q)
	return nil
}
