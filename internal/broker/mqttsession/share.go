package mqttsession

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Share is one connection's membership of a shared subscription, whose messages
// wait in one queue for all members.
type Share struct {
	feed
	subscription machine.QueueName
	// isGuest marks a member that may only consume, and so never ends the subscription.
	isGuest bool
}

type members struct {
	count int
	// lasting reports that a backlog is wanted: the queue was there before its
	// members, or one of them has asked for more than QoS 0.
	lasting bool
	// assured reports the second of those.
	assured bool
}

// JoinShare makes the client a member, and the queue if need be.
func (c *Client) JoinShare(ctx context.Context, filter string, qos uint8) (*Share, error) {
	if c.IsWide() {
		return nil, ErrSharedWhenWide
	}
	channel, err := c.Filter(filter)
	if err != nil {
		return nil, err
	}
	// The queue is named after the filter, if that can be a name.
	expiry := c.broker.SessionDefaults().Expiry
	op, err := c.guard.PlanSessionQueue("queue", filter, channel.Filters(), expiry)
	if err != nil {
		op, err = c.guard.PlanSessionQueue("queue", fmt.Sprintf("%s%.16x", SharePrefix, sha256.Sum256([]byte(filter))), channel.Filters(), expiry)
	}
	if err != nil {
		return nil, err
	}
	mayCreate := channel.MayCreate()
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &Share{feed{c, c.guard.Managed(op.Name)}, machine.QueueName{Namespace: c.guard.Name(), Name: filter}, mayCreate != nil}
	if s.isGuest && s.view(ctx, func(shard.View, machine.QueueView) {}) != nil {
		return nil, mayCreate
	}
	group := c.joined[s.subscription]
	// This comes first, since it keeps a queue whose members had all unsubscribed from being deleted.
	if (group.count == 0 || (qos > 0 && !group.assured)) && c.shard.Format() > format.V1 {
		group.assured = group.assured || qos > 0
		err = c.shard.Do(context.WithoutCancel(ctx), &machine.AttendShareOp{Queue: s.queue.Name(), Connected: true, Assured: group.assured})
	}
	if err == nil {
		err = s.view(ctx, func(shard.View, machine.QueueView) {})
	}
	group.lasting = group.lasting || qos > 0 || (group.count == 0 && err == nil)
	if errors.Is(err, api.ErrNotFound) {
		err = c.shard.Do(ctx, &op)
		if err == nil {
			s.attend(&machine.AttendShareOp{Connected: true, Assured: group.assured, Created: true, Limit: op.Config.ExpiresAfter})
		}
	}
	if err != nil {
		return nil, err
	}
	group.count++
	c.joined[s.subscription] = group
	return s, nil
}

// attend does not wait, since whatever is published later follows it in the journal.
func (s *Share) attend(op *machine.AttendShareOp) {
	if s.client.shard.Format() > format.V1 {
		op.Queue = s.queue.Name()
		s.client.shard.Propose(op)
	}
}

func (s *Share) consumer() string { return s.client.session.Identity().Client() }

// Leave ends the membership. What it has pulled can still be settled. When the
// last member has unsubscribed, or has gone from a subscription of QoS 0, the
// subscription ends, unless a stored session still has it.
func (s *Share) Leave(unsubscribed bool) error {
	c, ctx := s.client, context.Background()
	// A queue that has gone has no consumers to forget.
	_ = s.view(ctx, func(v shard.View, q machine.QueueView) { v.ForgetConsumer(q.Queue, s.consumer()) })
	c.mu.Lock()
	defer c.mu.Unlock()
	group := c.joined[s.subscription]
	group.count--
	if group.count > 0 {
		c.joined[s.subscription] = group
		return nil
	}
	delete(c.joined, s.subscription)
	s.attend(&machine.AttendShareOp{})
	if s.isGuest || (group.lasting && !unsubscribed) {
		return nil
	}
	return c.shard.Do(ctx, &machine.EndShareOp{Subscription: s.subscription, Queue: s.queue.Name().Name})
}

// Pull waits for the member's turn, and takes its part of what is pending, up to limit.
func (s *Share) Pull(ctx context.Context, limit int, each func(*api.Delivery)) error {
	return s.pull(ctx, s.consumer(), limit, each)
}

// Settle proposes to complete or release deliveries.
func (s *Share) Settle(verb broker.Verb, receipts []api.Receipt) *broker.Pending {
	return s.queue.Settle(broker.Settlement{Verb: verb, Receipts: receipts})
}

// Move completes deliveries and puts copies of them in a session's own queue, in
// one step. That is how a delivery of QoS 2 comes to belong to one member. Each
// copy keeps the user that published its original.
func (s *Share) Move(ctx context.Context, receipts []api.Receipt, copies []api.Message, users []string, to *Session) error {
	for i := range copies {
		copies[i].Queue = to.queue.Name().Name
	}
	return s.queue.Move(ctx, receipts, copies, users)
}
