package broker

import (
	"context"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
)

// Verb is what a consumer does with a delivery.
type Verb = queue.Verb

// The verbs.
const (
	Complete = queue.Complete
	Fail     = queue.Fail
	Release  = queue.Release
	Extend   = queue.Extend
)

// Settlement is what a consumer says of some deliveries.
type Settlement struct {
	Verb     Verb
	Receipts []api.Receipt
	Failure  api.Failure   // for Fail
	Lease    time.Duration // for Extend
	Publish  []api.Message // for Complete

	// users has the first publisher of each message, if they are copies.
	users []string
}

func (q queueHandle) Complete(ctx context.Context, receipts ...api.Receipt) error {
	_, err := q.CompleteAndPublish(ctx, receipts, nil)
	return err
}

func (q queueHandle) CompleteAndPublish(ctx context.Context, receipts []api.Receipt, messages []api.Message) ([]api.PublishResult, error) {
	return q.settle(ctx, Settlement{Verb: Complete, Receipts: receipts, Publish: messages}, nil).Wait(ctx)
}

func (q queueHandle) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	_, err := q.settle(ctx, Settlement{Verb: Fail, Receipts: receipts, Failure: failure}, nil).Wait(ctx)
	return err
}

func (q queueHandle) Release(ctx context.Context, receipts ...api.Receipt) error {
	_, err := q.settle(ctx, Settlement{Verb: Release, Receipts: receipts}, nil).Wait(ctx)
	return err
}

func (q queueHandle) Extend(ctx context.Context, lease time.Duration, receipts ...api.Receipt) error {
	_, err := q.settle(ctx, Settlement{Verb: Extend, Receipts: receipts, Lease: lease}, nil).Wait(ctx)
	return err
}

func (s *Settlement) check() error {
	switch {
	case s.Verb < Complete || s.Verb > Extend || (len(s.Publish) > 0 && s.Verb != Complete):
		return api.ErrInvalid.Withf("a settlement completes, fails, releases or extends, and only one that completes can publish")
	case len(s.Receipts) == 0 && len(s.Publish) > 0:
		return api.ErrInvalid.Withf("publish needs receipts to complete with it: give some, or just publish")
	case s.Lease < 0:
		return api.ErrInvalid.Withf("lease cannot be %v: it must not be negative", s.Lease)
	case s.Failure.RetryAfter < 0:
		return api.ErrInvalid.Withf("retry_after cannot be %v: it must not be negative", s.Failure.RetryAfter)
	case s.Failure.Final && s.Failure.RetryAfter > 0:
		return api.ErrInvalid.Withf("final ends all attempts, but retry_after asks for another: give one or the other")
	}
	return nil
}

// settle proposes a settlement, through a session if there is one.
func (q queueHandle) settle(ctx context.Context, s Settlement, session *Session) *Pending {
	if err := s.check(); err != nil {
		return &Pending{err: err}
	}
	id, err := q.id(q.b.Provisional(ctx))
	if err != nil || len(s.Receipts) == 0 {
		return &Pending{err: err}
	}
	s.Failure.Error = strings.Clone(queue.ClipNote(s.Failure.Error))
	op := &settleOp{queue: id, settlement: queue.Settlement{Verb: s.Verb, Failure: s.Failure, Lease: s.Lease}}
	op.settlement.Receipts = queue.Ranges(s.Receipts)
	if len(s.Publish) == 0 {
		c := newCall(op)
		q.b.proposals.add(c)
		return &Pending{call: c}
	}
	draft, err := q.namespace.draft(ctx, s.Publish)
	if err == nil {
		draft.users = s.users
		op.publish, err = draft.encode(Producer{})
	}
	if err != nil {
		return &Pending{err: err}
	}
	return q.b.proposePublish(ctx, op, op.publish, session)
}

// settleOp settles deliveries. If it also publishes, it does all or nothing.
type settleOp struct {
	queue      queue.ID
	settlement queue.Settlement
	publish    *publishOp
}

func (*settleOp) kind() opKind { return opSettle }

func (op *settleOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	codec.Nested(c, op.settlement.Code)
	publishes := op.publish != nil
	if codec.Bool(c, &publishes); publishes {
		if c.Reading() {
			op.publish = &publishOp{}
		}
		codec.Nested(c, op.publish.code)
	}
}

func (op *settleOp) apply(m *machine) error {
	box := m.named(op.queue)
	if box == nil {
		return leaseLost(op.settlement.Receipts, "the queue has been deleted, or its backlog discarded")
	}
	if op.publish != nil {
		switch u := box.Check(&op.settlement); {
		case !u.Leased && len(u.Lost) == 0:
			return nil // a repeat
		case len(u.Lost) > 0:
			return leaseLost(u.Lost, "nothing was completed or published")
		case len(u.Repeated) > 0:
			return leaseLost(u.Repeated, "nothing was completed or published")
		}
		if err := op.publish.apply(m); err != nil {
			return err
		}
	}
	u := box.Settle(m.now, &op.settlement)
	if u.Leased {
		box.hear(u.Consumer, m.now)
	}
	m.touch(box)
	if len(u.Lost) > 0 {
		return leaseLost(u.Lost, "any other receipts did settle")
	}
	return nil
}

func leaseLost(lost []queue.Receipts, consequence string) error {
	receipts := queue.Expand(lost)
	err := api.ErrLeaseLost.Withf("%d of the receipts no longer hold a lease, which ran out or was settled another way; %s: settle sooner, or extend the lease",
		len(receipts), consequence)
	err.Receipts = receipts
	return err
}

func (q queueHandle) Leave(ctx context.Context, consumer string) error {
	id, err := q.id(ctx)
	if err == nil && consumer != "" {
		err = q.b.checkName("consumer", consumer)
	}
	if err != nil {
		return err
	}
	return q.b.do(ctx, &leaveOp{id, consumer})
}

// leaveOp takes back what a consumer that has gone still has.
type leaveOp struct {
	queue    queue.ID
	consumer string
}

func (*leaveOp) kind() opKind { return opLeave }

func (op *leaveOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	codec.String(c, &op.consumer)
}

func (op *leaveOp) apply(m *machine) error {
	if box := m.named(op.queue); box != nil {
		box.Leave(m.now, op.consumer)
		box.forgetConsumer(op.consumer)
		m.touch(box)
	}
	return nil
}
