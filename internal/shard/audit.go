package shard

import (
	"context"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
)

// Audit is the event of one call. It travels in the call's context, and goes with each operation
// that is proposed under that until one is applied. So a change in steps is recorded with its first.
type Audit struct {
	Event machine.AuditEvent
	// Announce is given the event once it is stored, in journal order. It must not block.
	Announce func(*machine.Published)

	recorded atomic.Bool
}

type auditKey struct{}

// WithAudit returns the context for a change that is to be recorded.
func WithAudit(ctx context.Context, a *Audit) context.Context {
	return context.WithValue(ctx, auditKey{}, a)
}

// dueAudit returns nil unless the context has an event that is yet to be recorded.
func dueAudit(ctx context.Context) *Audit {
	if a, ok := ctx.Value(auditKey{}).(*Audit); ok && !a.recorded.Load() {
		return a
	}
	return nil
}

// newCallFor is newCall, with the context's event if it has one.
func newCallFor(ctx context.Context, op machine.Op) *Call {
	c := newCall(op)
	c.audit = dueAudit(ctx)
	if c.audit != nil {
		c.op = &machine.AuditedOp{Op: op, Event: c.audit.Event}
	}
	return c
}

// noteRecorded leaves the bare operation, for any further steps.
func (c *Call) noteRecorded() {
	c.op = c.op.(*machine.AuditedOp).Op
	c.audit.recorded.Store(true)
	c.audit.Announce(c.result.Recorded)
}

// ProposeFor is [Shard.Propose], with the context's event if it has one.
func (s *Shard) ProposeFor(ctx context.Context, op machine.Op) *Call {
	c := newCallFor(ctx, op)
	s.proposals.add(c)
	return c
}

// Record stores the context's event by itself, if it has one that is due. It may use the disk's reserve.
func (s *Shard) Record(ctx context.Context) error {
	if dueAudit(ctx) == nil {
		return nil
	}
	following := false
	s.locked(func(View) { following = s.following })
	if following {
		return api.ErrUnavailable.Withf("this node does not lead the cluster: connect again")
	}
	_, err := s.ProposeFor(ctx, nil).Wait(ctx)
	return err
}

// RecordIfRoom is Record for an event that strangers can cause, which must leave the reserve alone.
func (s *Shard) RecordIfRoom(ctx context.Context) error {
	if a := dueAudit(ctx); a != nil {
		if err := s.reserve.claim(s.spaceFor(nil, len(a.Event.Value))); err != nil {
			return err
		}
	}
	return s.Record(ctx)
}
