package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
)

// A held delivery has no lease to renew. It is its consumer's until the door settles it, which the
// door must do when the connection ends, or else until the broker next starts.

// Hold takes the next message, if there is one.
func (f *FoundQueue) Hold(ctx context.Context, consumer string, deliver func(*DeliveryBatch)) error {
	defer f.locked(func(v shard.View) error { //nolint:errcheck // a queue that has gone has no consumers
		v.ForgetConsumer(f.queue, consumer)
		return nil
	})
	return f.hold(ctx, shard.Pull{Consumer: consumer, Limit: 1}, deliver)
}

func (f *FoundQueue) hold(ctx context.Context, p shard.Pull, deliver func(*DeliveryBatch)) error {
	p.Namespace, p.Queue, p.Held = f.guard.q.namespace.name, f.Name, true
	return f.guard.screen(ctx, p.Wait > 0, deliver, func(ctx context.Context, deliver func(*DeliveryBatch)) error {
		return f.guard.q.b.shard.Pull(ctx, p, func(int) {}, deliver)
	})
}

// Standing describes a consumer that stays with its queue until it leaves.
type Standing = shard.Standing

// ErrSoleConsumer refuses one that would share a queue with one that must have it alone.
var ErrSoleConsumer = shard.ErrSoleConsumer

// Consumer is a standing one, which takes held deliveries.
type Consumer struct {
	*FoundQueue
	standing Standing
}

// Stand adds a consumer to the queue. It must leave in the end.
func (f *FoundQueue) Stand(standing Standing) (*Consumer, error) {
	c := &Consumer{FoundQueue: f, standing: standing}
	c.standing.Queue = f.queue
	return c, f.locked(func(v shard.View) error { return v.Stand(&c.standing) })
}

// Pull takes up to limit messages, and waits so long for the first.
func (c *Consumer) Pull(ctx context.Context, limit int, wait time.Duration, deliver func(*DeliveryBatch)) error {
	return c.hold(ctx, shard.Pull{Consumer: c.standing.Name, Limit: limit, Wait: wait, Standing: &c.standing}, deliver)
}

// AwaitInvitation is how one that roams waits for up to so many messages. Take or Decline should follow at once.
func (c *Consumer) AwaitInvitation(ctx context.Context, wants int) error {
	return c.guard.g.during(ctx, true, func() error { return c.guard.checkConsume(ctx) }, func(ctx context.Context) error {
		return c.guard.q.b.shard.AwaitInvitation(ctx, &c.standing, wants)
	})
}

// Take is Pull for one that roams. It does not wait, and leaves what others are invited to.
func (c *Consumer) Take(ctx context.Context, limit int, deliver func(*DeliveryBatch)) error {
	err := c.locked(func(v shard.View) error {
		limit = int(min(int64(limit), v.Offered(&c.standing)))
		return nil
	})
	defer c.Decline()
	if err != nil || limit == 0 {
		return cmp.Or(err, c.guard.checkConsume(ctx))
	}
	return c.Pull(ctx, limit, 0, deliver)
}

// Decline passes its invitation on, if it has one.
func (c *Consumer) Decline() {
	_ = c.locked(func(v shard.View) error { // a queue that has gone invites nobody
		v.EndInvitation(&c.standing)
		return nil
	})
}

// Leave ends the consumer, which keeps its deliveries. If it is the last of an auto-delete queue, and
// tidy is set, Leave returns the deletion of that. Otherwise it returns nil.
func (c *Consumer) Leave(tidy bool) (deletion *Pending) {
	_ = c.locked(func(v shard.View) error { // a queue that has gone has dismissed it
		if v.Withdraw(&c.standing) && tidy && c.Declaration != nil && c.Declaration.AutoDelete {
			deletion = c.dropIn(v)
		}
		return nil
	})
	return deletion
}

// Held is the receipt of a held delivery.
type Held struct {
	Queue QueueID
	Epoch queue.Epoch
	Seq   DeliverySeq
}

// DeliverySeq numbers deliveries.
type DeliverySeq = queue.DeliverySeq

// HeldOf returns that of the message at a place in a batch of the queue's.
func (f *FoundQueue) HeldOf(p *DeliveryBatch, place int) Held {
	r := p.Receipt(place)
	return Held{f.ID, r.Epoch, r.First}
}

// Outcome is what becomes of a held delivery.
type Outcome uint8

// The outcomes.
const (
	Acked Outcome = iota
	// Requeued spends an attempt, and backs off if the queue does.
	Requeued
	Rejected
	// Abandoned spends an attempt, and is pending at once.
	Abandoned
	// Unsent spends none, since no client has seen it.
	Unsent
)

var outcomes = [...]queue.Settlement{
	Acked: {Verb: queue.Complete}, Requeued: {Verb: queue.Fail, Failure: queue.Requeued}, Rejected: {Verb: queue.Reject},
	Abandoned: {Verb: queue.Fail, Failure: queue.ConsumerLeft}, Unsent: {Verb: queue.Release},
}

// Settlements gathers the outcomes of held deliveries, as ranges. Its zero value has none.
type Settlements struct {
	list   []machine.QueueSettlement
	places map[settlementKey]int // in list
	last   settlementKey
	at     int // of last
}

type settlementKey struct {
	queue   QueueID
	outcome Outcome
}

// IsEmpty reports whether it has none.
func (s *Settlements) IsEmpty() bool { return len(s.list) == 0 }

// Add notes an outcome.
func (s *Settlements) Add(h Held, outcome Outcome) {
	if key := (settlementKey{h.Queue, outcome}); key != s.last {
		s.last, s.at = key, s.place(key)
	}
	receipts := &s.list[s.at].Receipts
	*receipts = queue.Receipts{Queue: uint32(h.Queue), Epoch: h.Epoch, First: h.Seq, End: h.Seq + 1}.AppendTo(*receipts)
}

func (s *Settlements) place(key settlementKey) int {
	if len(s.list) == 1 { // most have one queue and one outcome, and need no map
		s.places = map[settlementKey]int{s.last: 0}
	}
	at, known := s.places[key]
	if !known {
		at = len(s.list)
		s.list = append(s.list, machine.QueueSettlement{Queue: key.queue, Settlement: outcomes[key.outcome]})
	}
	if s.places != nil {
		s.places[key] = at
	}
	return at
}

// take returns the list, and leaves s empty.
func (s *Settlements) take() []machine.QueueSettlement {
	list := s.list
	*s = Settlements{}
	return list
}

// SettleHeld proposes settlements and empties them. It takes no sync, and no right beyond having been given the deliveries.
// Many go in steps, of which it returns the last.
func (s *Session) SettleHeld(settlements *Settlements) *Pending {
	rest := settlements.take()
	// The odd ones come first, since a short step would pass the others.
	for left := machine.CountSettled(rest); left > settledInAStep; {
		count := (left-1)%settledInAStep + 1
		var step []machine.QueueSettlement
		step, rest = cutSettlements(rest, count)
		s.b.shard.Propose(&machine.TransactionOp{Settlements: step})
		left -= count
	}
	return Proposed(s.b.shard.Propose(&machine.TransactionOp{Settlements: rest}))
}

// settledInAStep is enough to have a [machine.Cost].
const settledInAStep = api.MaxPull + 1

// cutSettlements takes so many deliveries off the front of a list that has more.
func cutSettlements(list []machine.QueueSettlement, count int) (front, rest []machine.QueueSettlement) {
	for count > 0 {
		from, taken := &list[0], list[0]
		taken.Receipts = nil
		for count > 0 && len(from.Receipts) > 0 {
			r := from.Receipts[0]
			r.End = min(r.End, r.First+queue.DeliverySeq(count))
			taken.Receipts, count = append(taken.Receipts, r), count-int(r.End-r.First)
			from.Receipts[0].First = r.End
			if r.End == from.Receipts[0].End {
				from.Receipts = from.Receipts[1:]
			}
		}
		front = append(front, taken)
		if len(from.Receipts) == 0 {
			list = list[1:]
		}
	}
	return front, list
}

// Transact is SettleHeld with messages to publish: all of that is on disk when it is answered, or none is done.
func (s *Session) Transact(ctx context.Context, g Guard, messages []api.Message, settlements *Settlements) *Pending {
	op := &machine.TransactionOp{Settlements: settlements.take(), Answered: true}
	if len(messages) == 0 {
		return Proposed(s.b.shard.Propose(op))
	}
	return s.PublishBy(ctx, g, messages, true, func(publish *machine.PublishOp) machine.Op {
		op.Publish = publish
		return op
	})
}
