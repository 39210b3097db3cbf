package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// SavedQueue is all of a queue that the queue package does not save.
type SavedQueue struct {
	Namespace   NamespaceID // zero if it is deleted
	Name        string
	config      api.QueueConfig
	backfill    []Span
	filterAge   filterAge
	session     *mqttSession
	share       shareState
	since       record.Time
	declaration *Declaration
	creator     string
}

// Delete makes it the record of a deleted queue.
func (s *SavedQueue) Delete() { s.Namespace, s.session = 0, nil }

// Code lists its fields.
func (s *SavedQueue) Code(c *codec.Coder) {
	codec.Uint(c, &s.Namespace)
	codec.String(c, &s.Name)
	queue.CodeConfig(c, &s.config)
	codec.Slice(c, &s.backfill, codeSpan)
	codec.Nested(c, s.filterAge.code)
	codeOptional(c, &s.session, (*mqttSession).code)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		s.share.code(c)
		codec.Int(c, &s.since)
		codeOptional(c, &s.declaration, (*Declaration).code)
		codec.String(c, &s.creator)
	})
}

// QueueKey is that of its record.
func QueueKey(id queue.ID) state.Key { return state.QueueConfigs.Key().Uint64(uint64(id)) }

func (m *Machine) saveQueue(q *queueState) {
	saved := SavedQueue{Name: q.name, config: q.Whole(), backfill: q.backfill, filterAge: q.filterAge, session: q.session, share: q.share, since: q.since, declaration: q.declaration, creator: q.creator}
	if q.namespace != nil {
		saved.Namespace = q.namespace.id()
	}
	m.state.Save(QueueKey(q.ID()), saved.Code)
}

func (m *Machine) saveAmended() {
	for q := range m.amended {
		if q.namespace != nil {
			m.saveQueue(q)
		}
	}
	m.amended = nil
}

func (m *Machine) loadQueues(namespaces map[NamespaceID]*namespaceState) {
	for key, value := range m.state.Scan(state.QueueConfigs.Key(), state.QueueConfigs.Key()) {
		var saved SavedQueue
		if !m.state.Decode(key, value, saved.Code) {
			return
		}
		selector, err := route.Compile(RouteSpec(&saved.config))
		if err != nil {
			m.state.Reject(key, err)
			return
		}
		q := &queueState{
			Queue:       m.queueStore.Open(queue.ID(table.KeyNumber(key)), saved.config),
			name:        saved.Name,
			namespace:   namespaces[saved.Namespace],
			selector:    selector,
			backfill:    saved.backfill,
			since:       saved.since,
			filterAge:   saved.filterAge,
			session:     saved.session,
			share:       saved.share,
			declaration: saved.declaration,
			creator:     saved.creator,
		}
		if q.namespace != nil {
			m.attach(q)
		} else {
			m.queues[q.ID()] = q
			m.touch(q)
		}
	}
}

// codeOptional codes a field that may be nil.
func codeOptional[T any](c *codec.Coder, field **T, code func(*T, *codec.Coder)) {
	present := *field != nil
	codec.Bool(c, &present)
	if !present {
		return
	}
	if c.Reading() {
		*field = new(T)
	}
	codec.Nested(c, func(c *codec.Coder) { code(*field, c) })
}

// Span is the offsets of a partition that are still to be read, up to but
// without end.
type Span struct {
	Source    record.Source
	Next, End record.Offset
}

func codeSpan(c *codec.Coder, s *Span) {
	queue.CodeSource(c, &s.Source)
	codec.Int(c, &s.Next)
	codec.Int(c, &s.End)
}
