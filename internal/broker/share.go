package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/record"
)

// SharePrefix starts the filter of a shared subscription, and its queue's name.
const SharePrefix = "$share/"

// Share is one connection's membership of a shared subscription, whose messages
// wait in one queue for all members.
type Share struct {
	session  *Session
	guard    queueGuard
	filter   string
	consumer string
}

// shares knows which shared subscriptions have members that are connected.
type shares struct {
	// mu is held while a queue is made or deleted, so that none goes from under
	// a member that has just joined.
	mu     sync.Mutex
	joined map[queueName]*members
}

type members struct {
	count int
	// lasting reports that a backlog is wanted: the queue was there before its
	// members, or one of them has asked for more than QoS 0.
	lasting bool
	// assured reports the second of those.
	assured bool
}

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

// shareName names the queue of a shared subscription: after its filter, if that can be a name.
func (b *Broker) shareName(filter string) string {
	if b.checkName("queue", filter) == nil {
		return filter
	}
	return fmt.Sprintf("%s%.16x", SharePrefix, sha256.Sum256([]byte(filter)))
}

// JoinShare makes the identity's client a member, and the queue if need be.
func (s *Session) JoinShare(ctx context.Context, namespace, filter string, qos uint8) (*Share, error) {
	g, b := s.Namespace(namespace), s.b
	channel, err := g.checkMQTTFilter(filter)
	if err != nil {
		return nil, err
	}
	op := &createQueueOp{name: b.shareName(filter)}
	if op.space, err = g.n.ref(); err != nil {
		return nil, err
	}
	if op.config, err = b.options.sessionQueue(channel.spec.Filters, b.options.SessionDefaults.Expiry); err != nil {
		return nil, err
	}
	b.shares.mu.Lock()
	defer b.shares.mu.Unlock()
	share := &Share{s, g.queue(op.name), filter, g.who.client}
	_, err = share.guard.q.id(ctx)
	existed := err == nil
	if errors.Is(err, api.ErrNotFound) {
		err = b.do(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	if b.shares.joined == nil {
		b.shares.joined = map[queueName]*members{}
	}
	group := b.shares.joined[share.key()]
	if group == nil {
		group = &members{lasting: existed}
		b.shares.joined[share.key()] = group
	}
	if group.count == 0 || !existed || (qos > 0 && !group.assured) {
		group.assured = group.assured || qos > 0
		share.attend(&attendShareOp{connected: true, assured: group.assured, created: !existed, limit: op.config.ExpiresAfter})
	}
	group.count, group.lasting = group.count+1, group.lasting || qos > 0
	return share, nil
}

func (s *Share) key() queueName { return queueName{s.guard.g.n.name, s.filter} }

// Leave ends the membership. What it has pulled can still be settled. When the
// last member has unsubscribed, or has gone from a subscription of QoS 0, the
// queue is deleted, unless a stored session still has the subscription.
func (s *Share) Leave(unsubscribed bool) error {
	b, ctx := s.session.b, context.Background()
	// A queue that has gone has no consumers to forget.
	_ = s.guard.q.view(ctx, func(box *mailbox) error {
		box.forgetConsumer(s.consumer)
		return nil
	})
	b.shares.mu.Lock()
	defer b.shares.mu.Unlock()
	group := b.shares.joined[s.key()]
	if group.count--; group.count > 0 {
		return nil
	}
	delete(b.shares.joined, s.key())
	s.attend(&attendShareOp{})
	if group.lasting && !unsubscribed {
		return nil
	}
	return b.do(ctx, &endShareOp{s.key(), s.guard.q.name})
}

// attend does not wait, since whatever is published later follows it in the journal.
func (s *Share) attend(op *attendShareOp) {
	if b := s.session.b; b.Format() > format.V1 {
		op.queue = queueName{s.guard.g.n.name, s.guard.q.name}
		b.propose(op)
	}
}

// attendShareOp notes a change in who is connected to a shared subscription.
type attendShareOp struct {
	queue queueName
	// connected reports that a member is, and assured that one has QoS 1 or 2.
	connected, assured bool
	// created reports that the queue has just been made, under limit.
	created bool
	limit   time.Duration
}

func (*attendShareOp) kind() opKind { return opAttendShare }

func (op *attendShareOp) code(c *codec.Coder) {
	codec.String(c, &op.queue.space)
	codec.String(c, &op.queue.name)
	codec.Bool(c, &op.connected)
	codec.Bool(c, &op.assured)
	codec.Bool(c, &op.created)
	codec.Int(c, &op.limit)
}

func (op *attendShareOp) apply(m *machine) error {
	box, ok := m.space(op.queue.space).queues.Get(op.queue.name)
	if !ok {
		return nil
	}
	s := &box.share
	if op.created {
		s.qos0, s.limit = true, op.limit
	}
	s.connected, s.qos0, s.leftAt = op.connected, s.qos0 && !op.assured, m.now
	m.amend(box)
	m.touch(box)
	return nil
}

// Pull waits for the member's turn, and takes its part of what is pending, up to limit.
func (s *Share) Pull(ctx context.Context, limit int, each func(*api.Delivery)) error {
	return s.guard.pullForMQTT(ctx, s.consumer, limit, each)
}

// Settle proposes to complete or release deliveries.
func (s *Share) Settle(verb Verb, receipts []api.Receipt) *Pending {
	return s.guard.q.settle(context.Background(), Settlement{Verb: verb, Receipts: receipts}, nil)
}

// GiveUp fails a delivery that the member cannot or will not take.
func (s *Share) GiveUp(why string, receipt api.Receipt) { s.guard.giveUp(why, receipt) }

// Move completes deliveries and puts copies of them in a device's own queue, in
// one step. That is how a delivery of QoS 2 comes to belong to one member. Each
// copy keeps the user that published its original.
func (s *Share) Move(ctx context.Context, receipts []api.Receipt, copies []api.Message, users []string, to *Device) error {
	for i := range copies {
		copies[i].Queue = to.guard.q.name
	}
	_, err := s.guard.q.settle(ctx, Settlement{Verb: Complete, Receipts: receipts, Publish: copies, users: users}, nil).Wait(ctx)
	return err
}

// countSharers counts a stored session in or out of its shared subscriptions.
func (m *machine) countSharers(box *mailbox, sign int) {
	if box.device == nil {
		return
	}
	for _, s := range box.device.subscriptions {
		if !s.Shared() {
			continue
		}
		key := queueName{box.space.name, s.Filter}
		if m.sharers[key] += sign; m.sharers[key] == 0 {
			delete(m.sharers, key)
		}
	}
}

// endShareOp deletes the queue of a shared subscription that no stored session has.
type endShareOp struct {
	subscription queueName
	queue        string
}

func (*endShareOp) kind() opKind { return opEndShare }

func (op *endShareOp) code(c *codec.Coder) {
	codec.String(c, &op.subscription.space)
	codec.String(c, &op.subscription.name)
	codec.String(c, &op.queue)
}

func (op *endShareOp) apply(m *machine) error {
	if box, ok := m.space(op.subscription.space).queues.Get(op.queue); ok && m.sharers[op.subscription] == 0 {
		m.expireMailbox(box, "its last member has unsubscribed, or had QoS 0 and has gone")
	}
	return nil
}

// fairPart returns how many messages the next waiter may take. The members of a
// shared subscription divide a burst, since each takes all that it can at once.
func (box *mailbox) fairPart(w *waiter) int {
	if !strings.HasPrefix(box.name, SharePrefix) {
		return w.limit
	}
	cs := box.consumers
	return int(min(int64(w.limit), (box.Available()-cs.promised-1)/int64(len(cs.waiting)+1)+1))
}
