package machine

import (
	"time"

	"github.com/fanlog/fanlog/internal/storage/codec"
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
}

func (s *shareState) code(c *codec.Coder) {
	codec.Bool(c, &s.connected)
	codec.Bool(c, &s.qos0)
	codec.Int(c, &s.leftAt)
	codec.Int(c, &s.limit)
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
	s.connected, s.qos0, s.leftAt = op.Connected, s.qos0 && !op.Assured, m.now
	m.amend(q)
	m.touch(q)
	return nil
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

// EndShareOp deletes the queue of a shared subscription that no stored session has.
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
	if q, ok := m.namespace(op.Subscription.Namespace).queues.Get(op.Queue); ok && m.sharers[op.Subscription] == 0 {
		m.expireQueue(q, "its last member has unsubscribed, or had QoS 0 and has gone")
	}
	return nil
}
