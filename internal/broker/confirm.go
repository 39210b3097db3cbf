package broker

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

func (b *Broker) confirmationOf(ctx context.Context) confirmation {
	if b.replica == nil {
		return confirmed
	}
	c, _ := ctx.Value(confirmationKey{}).(confirmation)
	return c
}

// Confirm fails if another node leads. Its context spares the reads of one request a
// confirmation each, and must not be kept for the next.
func (b *Broker) Confirm(ctx context.Context) (context.Context, error) {
	if b.confirmationOf(ctx) != confirmFirst {
		return ctx, nil
	}
	if err := b.confirmLead(); err != nil {
		return ctx, err
	}
	return context.WithValue(ctx, confirmationKey{}, confirmed), nil
}

// Provisional returns a context for reads whose results no client is given, since they
// only lead up to a commit or to a confirmed read.
func (b *Broker) Provisional(ctx context.Context) context.Context {
	if b.confirmationOf(ctx) != confirmFirst {
		return ctx
	}
	return context.WithValue(ctx, confirmationKey{}, confirmErrors)
}

// ConfirmRefusal returns err, unless it denies access and another node leads, which may
// know of a new user or right. Access is judged without a context, so a door passes its
// errors through this. A [Pending] has been through it.
func (b *Broker) ConfirmRefusal(err error) error {
	if errors.Is(err, api.ErrForbidden) || errors.Is(err, api.ErrUnauthenticated) {
		return cmp.Or(b.confirmLead(), err)
	}
	return err
}

// confirmPending is [Broker.ConfirmRefusal] for a call that may not have been proposed.
func (b *Broker) confirmPending(p *Pending) *Pending {
	if p.err != nil {
		p.err = b.ConfirmRefusal(p.err)
	}
	return p
}

// read runs a read of the state, and confirms it as its context asks.
func (b *Broker) read(ctx context.Context, read func() error) error {
	how := b.confirmationOf(ctx)
	if how == confirmFirst {
		if err := b.confirmLead(); err != nil {
			return err
		}
	}
	err := read()
	if how == confirmErrors && err != nil && b.ready(ctx) == nil {
		return cmp.Or(b.confirmLead(), err)
	}
	return err
}

// confirm is [Broker.read] for what is not read from the machine.
func (b *Broker) confirm(ctx context.Context) error {
	return b.read(ctx, func() error { return nil })
}

// confirmLead costs a round of heartbeats, which calls at the same time share.
func (b *Broker) confirmLead() error {
	if b.replica == nil {
		return nil
	}
	b.catalog.RLock()
	consensus := b.consensus
	b.catalog.RUnlock()
	if consensus != nil && consensus.Confirm() != nil {
		return errDeposed
	}
	return nil
}
