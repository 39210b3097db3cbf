package machine

import (
	"time"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// QueueName is a queue, or a shared subscription, of a namespace.
type QueueName struct{ Namespace, Name string }

// shareState is what the queue of a shared subscription stores of its members.
type shareState struct {
	connected bool
	// qos0 reports that none has ever asked for more.
	qos0   bool
	leftAt record.Time
	// limit is the operator's cap on expiry, which it was last given as expires_after.
	limit time.Duration
	// suspended has the queue's filters while it has no members and only keeps its backlog.
	suspended []string
}

func (s *shareState) code(c *codec.Coder) {
	codec.Bool(c, &s.connected)
	codec.Bool(c, &s.qos0)
	codec.Int(c, &s.leftAt)
	codec.Int(c, &s.limit)
	codec.Slice(c, &s.suspended, codec.String)
}

// AttendShareOp notes a change in who is connected to a shared subscription.
type AttendShareOp struct {
	Queue QueueName
	// Connected reports that a member is, and assured that one has QoS 1 or 2.
	Connected, Assured bool
	// Created reports that the queue has just been made, under limit.
	Created bool
	Limit   time.Duration
}

func (op *AttendShareOp) code(c *codec.Coder) {
	codec.String(c, &op.Queue.Namespace)
	codec.String(c, &op.Queue.Name)
	codec.Bool(c, &op.Connected)
	codec.Bool(c, &op.Assured)
	codec.Bool(c, &op.Created)
	codec.Int(c, &op.Limit)
}

func (op *AttendShareOp) apply(m *Machine) error {
	q, ok := m.namespace(op.Queue.Namespace).queues.Get(op.Queue.Name)
	if !ok {
		return nil
	}
	s := &q.share
	if op.Created {
		s.qos0, s.limit = true, op.Limit
	}
	if op.Connected && len(s.suspended) > 0 {
		m.setShareFilters(q, s.suspended)
		s.suspended = nil
	}
	s.connected, s.qos0, s.leftAt = op.Connected, s.qos0 && !op.Assured, m.now
	m.amend(q)
	m.touch(q)
	return nil
}

func (m *Machine) setShareFilters(q *queueState, filters []string) {
	// Neither can refuse: the queue has had these filters, and MQTT has no exclusions.
	m.state.EditCatalog(func() {
		for _, filter := range q.Filters {
			_ = q.removeFilter(filter)
		}
		for _, filter := range filters {
			_ = q.addFilter(filter, m.serial)
		}
	})
}

func (q *queueState) isDrainedShare() bool {
	return len(q.share.suspended) > 0 && q.namespace != nil && q.Load().Messages == 0
}

// countSharers counts a stored session in or out of its shared subscriptions.
func (m *Machine) countSharers(q *queueState, sign int) {
	if q.session == nil {
		return
	}
	for _, s := range q.session.subscriptions {
		if !s.Shared() {
			continue
		}
		key := QueueName{Namespace: q.namespace.name, Name: s.Filter}
		m.sharers[key] += sign
		if m.sharers[key] == 0 {
			delete(m.sharers, key)
		}
	}
}

// EndShareOp deletes the queue of a shared subscription that no stored session has. One with
// messages at QoS 1 or 2 takes no more, and stays until they have gone or a member joins.
type EndShareOp struct {
	Subscription QueueName
	Queue        string
}

func (op *EndShareOp) code(c *codec.Coder) {
	codec.String(c, &op.Subscription.Namespace)
	codec.String(c, &op.Subscription.Name)
	codec.String(c, &op.Queue)
}

func (op *EndShareOp) apply(m *Machine) error {
	q, ok := m.namespace(op.Subscription.Namespace).queues.Get(op.Queue)
	switch {
	case !ok || m.sharers[op.Subscription] > 0:
	case m.format == format.V1 || q.Load().Messages == 0:
		m.expireQueue(q, "its last member has unsubscribed, or had QoS 0 and has gone")
	default:
		q.share.suspended = q.Filters
		m.setShareFilters(q, nil)
		m.amend(q)
	}
	return nil
}
