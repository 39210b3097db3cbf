package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// Extras is the shape of [api.Extras].
type Extras struct {
	Priority  int       `json:"priority,omitempty"`
	TTL       Duration  `json:"ttl,omitempty"`
	DeliverAt time.Time `json:"deliver_at,omitzero"`
	Envelope  []byte    `json:"envelope,omitempty" doc:"Opaque: MQTT's QoS and properties, AMQP's properties, or Kafka's null headers."`
}

func fromExtras(x api.Extras) Extras {
	return Extras{x.Priority, Duration(x.TTL), WritableTime(x.DeliverAt), []byte(x.Envelope)}
}

func (x Extras) api() api.Extras {
	return api.Extras{Priority: x.Priority, TTL: time.Duration(x.TTL), DeliverAt: x.DeliverAt, Envelope: api.Envelope(x.Envelope)}
}

// Exported is a line of an export: a [Message] that can be published again with its envelope, and what else was
// known of it, which an import passes over. Every [Record] reads as one.
type Exported struct {
	Message
	Envelope []byte    `json:"envelope,omitempty"`
	ID       api.ID    `json:"id,omitzero"`
	User     string    `json:"user,omitempty"`
	Offset   *int64    `json:"offset,omitempty"`
	State    api.State `json:"state,omitempty"`
	Attempt  int       `json:"attempt,omitempty"`
	Error    string    `json:"error,omitempty"`
}

// Export returns the line of a log's message.
func (r Record) Export(x Extras) Exported {
	return Exported{Envelope: x.Envelope, ID: r.ID, User: r.User, Offset: r.Offset, Message: Message{
		Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers, From: r.From, ReplyFields: r.ReplyFields,
		Timestamp: r.Timestamp, Partition: r.Partition, Priority: x.Priority, TTL: x.TTL, DeliverAt: x.DeliverAt,
	}}
}

// ExportFrom returns the line of a queue's message, with its due time and what is left of its TTL.
func (m QueuedMessage) ExportFrom(queue string, x Extras, now time.Time) Exported {
	e := m.Export(Extras{Priority: x.Priority, Envelope: x.Envelope})
	e.Queue, e.State, e.Attempt, e.Error = queue, m.State, m.Attempt, m.Error
	if m.State == api.StateScheduled {
		e.DeliverAt, now = m.Until, m.Until
	}
	// One that has failed outlives its TTL, and an import must not lose it.
	if left := m.ExpiresAt.Sub(now); !m.ExpiresAt.IsZero() && left > 0 {
		e.TTL = Duration(left)
	}
	return e
}
