package shard

import (
	"cmp"
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
)

// A leader may have been replaced without knowing it. It can commit nothing, but its state is
// out of date. So every read is confirmed with a majority, unless its context says otherwise:
//
//	the context is from   a read is confirmed
//	anywhere else         before it is made
//	Confirm               not again
//	Provisional           only if it ends in an error
//
// One confirmation at any time after a request has arrived is enough for all of its reads.
// A broker that runs alone or follows confirms nothing: the latter has no clients.

type (
	confirmationKey struct{}
	confirmation    int
)

const (
	confirmFirst confirmation = iota
	confirmErrors
	confirmed
)

func (s *Shard) confirmationOf(ctx context.Context) confirmation {
	if s.replica == nil {
		return confirmed
	}
	c, _ := ctx.Value(confirmationKey{}).(confirmation)
	return c
}

// Confirm fails if another node leads. Its context spares the reads of one request a
// confirmation each, and must not be kept for the next.
func (s *Shard) Confirm(ctx context.Context) (context.Context, error) {
	if s.confirmationOf(ctx) != confirmFirst {
		return ctx, nil
	}
	if err := s.confirmLead(); err != nil {
		return ctx, err
	}
	return context.WithValue(ctx, confirmationKey{}, confirmed), nil
}

// Provisional returns a context for reads whose results no client is given, since they
// only lead up to a commit or to a confirmed read.
func (s *Shard) Provisional(ctx context.Context) context.Context {
	if s.confirmationOf(ctx) != confirmFirst {
		return ctx
	}
	return context.WithValue(ctx, confirmationKey{}, confirmErrors)
}

// ConfirmRefusal returns err, unless it denies access and another node leads, which may
// know of a new user or right. Access is judged without a context, so a door passes its
// errors through this.
func (s *Shard) ConfirmRefusal(err error) error {
	if errors.Is(err, api.ErrForbidden) || errors.Is(err, api.ErrUnauthenticated) {
		return cmp.Or(s.confirmLead(), err)
	}
	return err
}

// read runs a read of the state, and confirms it as its context asks.
func (s *Shard) read(ctx context.Context, read func() error) error {
	how := s.confirmationOf(ctx)
	if how == confirmFirst {
		if err := s.confirmLead(); err != nil {
			return err
		}
	}
	err := read()
	if how == confirmErrors && err != nil && s.Running(ctx) == nil {
		return cmp.Or(s.confirmLead(), err)
	}
	return err
}

// Leads is [Shard.Confirm] for an answer that is not read from the machine.
func (s *Shard) Leads(ctx context.Context) error { return s.read(ctx, func() error { return nil }) }

// confirmLead costs a round of heartbeats, which calls at the same time share.
func (s *Shard) confirmLead() error {
	if s.replica == nil {
		return nil
	}
	s.catalog.RLock()
	c := s.committer
	s.catalog.RUnlock()
	if c != nil && c.confirm() != nil {
		return errDeposed
	}
	return nil
}
