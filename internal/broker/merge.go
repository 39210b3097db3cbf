package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Merger makes one operation of the publishes of several sessions, of one message each, so that they cost about what one batch does.
// It refuses nothing before apply. A publish that it does not take is left to [Session.Publish], which can say why.
type Merger struct {
	n        namespace
	messages []api.Message
	sessions []*Session
	users    []string
	requests []RequestID
}

// NewMerger returns an empty one for a namespace.
func (b *Broker) NewMerger(namespace string) *Merger { return &Merger{n: b.namespace(namespace)} }

// Add reports whether it has taken a message, which it keeps until Reset. The session's earlier publishes must
// have been answered, and it may make no other until this one is.
func (m *Merger) Add(s *Session, message *api.Message, request RequestID) bool {
	b, g := m.n.b, s.Namespace(m.n.name)
	if g.IsWide() || b.shard.Format() == format.V1 || g.MayPublish(*message) != nil {
		return false
	}
	if _, err := b.checkMessages([]api.Message{*message}); err != nil {
		return false
	}
	// The ledger judges one tenant at a time.
	if t := g.tenant(); t.HasRate() || t.Namespace.StoredBytes != 0 || t.User.StoredBytes != 0 {
		return false
	}
	request = s.alias(request)
	if request.ID != 0 {
		if slices.ContainsFunc(m.requests, func(other RequestID) bool { return other.ID == request.ID }) {
			return false
		}
		if _, delivered := b.resends.note(request, false, b.shard.Now()); delivered {
			return false
		}
	}
	m.messages, m.sessions = append(m.messages, *message), append(m.sessions, s)
	m.users, m.requests = append(m.users, g.n.user), append(m.requests, request)
	return true
}

// Propose proposes the messages that have been added, and reports whether it has. If not, none is taken.
func (m *Merger) Propose(ctx context.Context) (*Outcomes, bool) {
	d := preparedPublish{namespace: m.n, messages: m.messages}
	if d.prepare(ctx) != nil || !d.wanted || d.onward {
		return nil, false
	}
	d.users = m.users
	publish, err := d.encode(ctx, RequestID{})
	if err != nil {
		return nil, false
	}
	op := &machine.MergedOp{PublishOp: *publish, Requests: slices.Clone(m.requests)}
	if machine.CheckSplit(op, d.visits) != nil {
		return nil, false
	}
	batch := m.n.b.proposePublish(ctx, op, d.visits, nil)
	if batch.err != nil {
		return nil, false
	}
	for _, s := range m.sessions {
		m.n.countForDoor(s, 1)
	}
	return &Outcomes{Decided: &Pending{call: batch.call, quiet: true}, batch: batch, sessions: m.sessions}, true
}

// Reset empties the merger. The outcomes of its messages are of no use after that.
func (m *Merger) Reset() {
	clear(m.messages)
	clear(m.sessions)
	m.messages, m.sessions, m.users, m.requests = m.messages[:0], m.sessions[:0], m.users[:0], m.requests[:0]
}
