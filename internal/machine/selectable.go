package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Selectable returns what conditions can read of a stored message.
func Selectable(r *record.Record) selector.Message {
	return selector.Message{
		Topic: r.Topic, From: r.From, ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
		Key: r.Key, Value: r.Value, Headers: r.Headers, Priority: int(r.Priority),
	}
}

// admits applies the queue's conditions.
func (q *queueState) admits(r *record.Record) bool {
	return q.selector.AdmitsAll() || q.selector.Admits(new(Selectable(r)))
}

// WhereVisits is the most that the queues' selectors could add to the [Namespace.Visits] of some messages.
func (n Namespace) WhereVisits(messages []api.Message) int {
	const stepsInVisit = MaxComparisons / MaxReferences
	tests, bytes := n.state.routes.WhereTests(), 0
	if tests == 0 {
		return 0
	}
	for i := range messages {
		m := &messages[i]
		bytes += len(m.Topic) + len(m.Key) + len(m.From) + len(m.ReplyTo) + len(m.CorrelationID)
		for _, h := range m.Headers {
			bytes += len(h.Key) + len(h.Value)
		}
	}
	return tests * (len(messages) + bytes/selector.BytesInStep) / stepsInVisit
}

// maxAttractWork is the work of selectors past which [Namespace.Attracts] leaves a message to apply,
// which shares that work between queues.
const maxAttractWork = 256

// mayAdmit reports whether one of the queues admits a message, or it would take long to tell.
func mayAdmit(queues []*queueState, message *api.Message) bool {
	if len(queues) == 0 || queues[0].selector.AdmitsAll() {
		return len(queues) > 0
	}
	m := selector.Of(message)
	for _, q := range queues {
		if q.selector.Admits(&m) || m.Work > maxAttractWork {
			return true
		}
	}
	return false
}
