package lease

import (
	"context"
	"sync/atomic"
)

// Loan is one leased message. It ends with one Settle or Release, or when its
// lease is lost; after that, both do nothing.
type Loan[M any, R comparable] struct {
	Message *M
	keeper  *Keeper[M, R]

	over   bool // guarded by keeper.mu
	lost   atomic.Pointer[error]
	cancel atomic.Pointer[context.CancelCauseFunc]
}

// Start reports false if the lease has been lost, and the message is better left
// alone. Otherwise cancel is called if it is lost later, but never once Settle
// has returned, so one context can serve loan after loan.
func (l *Loan[M, R]) Start(cancel *context.CancelCauseFunc) bool {
	l.cancel.Store(cancel)
	return l.Lost() == nil
}

// Lost returns the error that took the lease away, if one has.
func (l *Loan[M, R]) Lost() error {
	if lost := l.lost.Load(); lost != nil {
		return *lost
	}
	return nil
}

// Settle completes the message if the outcome is nil, and else fails the attempt.
func (l *Loan[M, R]) Settle(outcome error) {
	k := l.keeper
	var failure Failure
	if outcome != nil {
		failure = k.queue.Failure(outcome)
	}
	receipt := k.queue.Receipt(l.Message)
	k.mu.Lock()
	defer k.mu.Unlock()
	if !l.end() {
		return
	}
	if outcome == nil {
		k.outbox.completed = append(k.outbox.completed, receipt)
	} else {
		k.outbox.fail(failure, receipt)
	}
	k.posted()
}

// Release gives the message back, at no cost in attempts.
func (l *Loan[M, R]) Release() {
	k := l.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if l.end() {
		k.outbox.released = append(k.outbox.released, k.queue.Receipt(l.Message))
		k.posted()
	}
}

// lose ends a loan that the queue has refused, and reports whether it was open.
// The caller holds keeper.mu.
func (l *Loan[M, R]) lose(why error) bool {
	if !l.end() {
		return false
	}
	l.lost.Store(&why)
	if cancel := l.cancel.Load(); cancel != nil {
		(*cancel)(why)
	}
	return true
}

// end reports whether the loan was open. The caller holds keeper.mu.
func (l *Loan[M, R]) end() bool {
	if l.over {
		return false
	}
	l.over = true
	k := l.keeper
	k.open--
	if k.open == 0 {
		k.renewal.timer.Stop()
		clear(k.loans)
		k.loans = k.loans[:0]
	}
	return true
}

func (l *Loan[M, R]) isOver() bool { return l.over }
