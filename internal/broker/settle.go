package broker

import (
	"context"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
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
	id, err := q.id(q.b.shard.Provisional(ctx))
	if err != nil || len(s.Receipts) == 0 {
		return &Pending{err: err}
	}
	s.Failure.Error = strings.Clone(queue.ClipNote(s.Failure.Error))
	op := &machine.SettleOp{Queue: id, Settlement: queue.Settlement{Verb: s.Verb, Failure: s.Failure, Lease: s.Lease}}
	op.Settlement.Receipts = queue.Ranges(s.Receipts)
	if len(s.Publish) == 0 {
		return Proposed(q.b.shard.Propose(op))
	}
	if s.users != nil {
		return q.move(ctx, op, s)
	}
	prepared, err := q.namespace.prepare(ctx, q.carryTrace(ctx, s.Receipts, op.Settlement.Receipts[0].Epoch, s.Publish))
	if err == nil {
		op.Publish, err = prepared.encode(ctx, RequestID{})
	}
	if err == nil {
		err = prepared.checkOnward(ctx, op.Publish)
	}
	if err != nil {
		return &Pending{err: err}
	}
	return q.b.proposePublish(ctx, op, prepared.visits, session)
}

// move proposes a settlement with copies for a queue. Their originals were accepted, so no
// limit, schema or reserve judges them again.
func (q queueHandle) move(ctx context.Context, op *machine.SettleOp, s Settlement) *Pending {
	copies := preparedPublish{namespace: q.namespace, messages: s.Publish, users: s.users}
	for i := range s.Publish {
		copies.bytes += storedSize(&s.Publish[i])
	}
	err := q.namespace.lookup(q.b.shard.Provisional(ctx), func(n machine.Namespace) error {
		copies.visits = n.Visits(len(s.Publish))
		return nil
	})
	if err == nil {
		op.Publish, err = copies.encode(ctx, RequestID{})
	}
	if err != nil {
		return &Pending{err: err}
	}
	return q.b.proposeBy(ctx, (*shard.Shard).ProposeCopies, op, copies.visits, nil)
}

func (q queueHandle) Leave(ctx context.Context, consumer string) error {
	id, err := q.id(ctx)
	if err == nil && consumer != "" {
		err = q.b.checkName("consumer", consumer)
	}
	if err != nil {
		return err
	}
	return q.b.shard.Do(ctx, &machine.LeaveOp{Queue: id, Consumer: consumer})
}
