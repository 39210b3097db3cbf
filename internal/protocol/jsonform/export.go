package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// Exported is a line of an export: a [Message] that can be published again, and what else was
// known of it, which an import passes over. Every [Record] reads as one.
type Exported struct {
	Message
	ID      api.ID    `json:"id,omitzero"`
	User    string    `json:"user,omitempty"`
	Offset  *int64    `json:"offset,omitempty"`
	State   api.State `json:"state,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	Error   string    `json:"error,omitempty"`
}

// Export returns the line of a log's message.
func (r Record) Export() Exported {
	return Exported{ID: r.ID, User: r.User, Offset: r.Offset, Message: Message{
		Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers, From: r.From, ReplyFields: r.ReplyFields,
		Timestamp: r.Timestamp, Partition: r.Partition,
	}}
}

// ExportFrom returns the line of a queue's message, with its due time and what is left of its TTL.
func (m QueuedMessage) ExportFrom(queue string, now time.Time) Exported {
	e := m.Export()
	e.Queue, e.Priority, e.State, e.Attempt, e.Error = queue, m.Priority, m.State, m.Attempt, m.Error
	if m.State == api.StateScheduled {
		e.DeliverAt, now = m.Until, m.Until
	}
	// One that has failed outlives its TTL, and an import must not lose it.
	if left := m.ExpiresAt.Sub(now); !m.ExpiresAt.IsZero() && left > 0 {
		e.TTL = Duration(left)
	}
	return e
}
