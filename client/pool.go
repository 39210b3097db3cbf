package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// poolSize bounds the connections that stay idle, and the calls that run at once
	// without a wait. Calls that wait are not counted, lest they starve the rest.
	poolSize = 64
	// trustTime is how long a connection may be idle and be used without a check.
	trustTime = time.Second
)

// pool lends each call a connection of its own. Replies come in order, so on
// the pipeline a call that waits or reads much would hold up all the others.
type pool struct {
	*lifetime
	dialer *shardDialer
	slots  chan struct{}

	mu     sync.Mutex
	idle   []idleConn  // the most recently used last
	trim   *time.Timer // set while more than poolSize are idle
	closed bool
}

type idleConn struct {
	*conn
	since time.Time
}

func newPool(d *shardDialer, l *lifetime, slots int) *pool {
	return &pool{lifetime: l, dialer: d, slots: make(chan struct{}, slots)}
}

// do sends a request and returns its reply, or the error that the reply is.
func (p *pool) do(ctx context.Context, r *request) (wire.Reply, error) {
	ctx, leave, err := p.enter(ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	defer leave()
	return p.doEntered(ctx, r)
}

func (p *pool) doEntered(ctx context.Context, r *request) (wire.Reply, error) {
	frame := r.encode()
	if err := cmp.Or(r.err, p.dialer.checkSize(len(frame))); err != nil {
		return wire.Reply{}, err
	}
	deadline := time.Now().Add(p.dialer.retryFor)
	if !r.waits {
		select {
		case p.slots <- struct{}{}:
			defer func() { <-p.slots }()
		case <-ctx.Done():
			return wire.Reply{}, p.dialer.unavailable(ended(ctx))
		}
	}
	for pause, first := backoff.ForConnecting(), true; ; first = false {
		c, err := p.borrow(ctx, deadline)
		if err != nil {
			return wire.Reply{}, err
		}
		reply, err := p.exchange(ctx, c, frame, r)
		outlived := p.dialer.outlived(reply.Err())
		if (goingAway(reply.Err()) || outlived) && ctx.Err() == nil {
			p.closeIdle() // a change that is sent into one of them would be left in doubt
		}
		if first && r.waits {
			deadline = time.Now().Add(p.dialer.retryFor) // its wait was no outage
		}
		switch {
		case err == nil:
			if !r.triesAgainAfter(reply.Err(), outlived) || time.Now().After(deadline) || !pause.Wait(ctx) {
				return reply, refusal(ctx, reply)
			}
			continue
		case r.changes:
			return wire.Reply{}, p.dialer.outcomeUnknown(err)
		case ctx.Err() != nil || time.Now().After(deadline):
			return wire.Reply{}, p.dialer.unavailable(err)
		}
		pause.Wait(ctx)
	}
}

// exchange uses a connection once, and then gives it back or closes it.
func (p *pool) exchange(ctx context.Context, c *conn, frame []byte, r *request) (wire.Reply, error) {
	interrupt := c.close
	if r.changes {
		interrupt = c.closeWrite
	}
	stop := context.AfterFunc(ctx, interrupt)
	reply, err := c.exchangeIn(r.room, frame)
	switch interrupted := !stop(); {
	case interrupted && err != nil:
		c.close()
		return reply, ended(ctx)
	case interrupted || err != nil || errors.Is(reply.Err(), api.ErrUnavailable) || goingAway(reply.Err()) || p.dialer.outlived(reply.Err()):
		c.close()
	default:
		p.giveBack(c)
	}
	return reply, err
}

// refusal returns the error that a reply is. The broker sees the end of ctx only
// as a client that went, so here the true cause is put back.
func refusal(ctx context.Context, reply wire.Reply) error {
	err := reply.Err()
	switch {
	case ctx.Err() == nil:
		return err
	case errors.Is(err, api.ErrOutcomeUnknown):
		return alongside(ctx, err)
	case errors.Is(err, api.ErrUnavailable):
		if partial, ok := errors.AsType[*wire.PartialError](err); ok {
			return &wire.PartialError{Count: partial.Count, Err: ended(ctx)}
		}
		return ended(ctx)
	}
	return err
}

// borrow returns a connection that is believed to work, so that a change is
// not sent into one that broke while it was idle.
func (p *pool) borrow(ctx context.Context, deadline time.Time) (*conn, error) {
	if c := p.takeIdle(); c.conn != nil {
		if time.Since(c.since) < trustTime && !c.dropped.Load() {
			return c.conn, nil
		}
		if _, err := c.exchangeWithin(ctx, pingRequest); err == nil {
			return c.conn, nil
		}
		c.close()
		p.closeIdle() // the others are older still
	}
	dialing, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// If the broker turns out to have shards, the call may not need this one.
	assumed := !p.dialer.sharded.Load()
	if assumed {
		defer context.AfterFunc(p.dialer.unsharded, cancel)()
	}
	c, err := p.dialer.dialPatiently(dialing, nil)
	if err != nil && assumed && p.dialer.sharded.Load() && ctx.Err() == nil {
		return nil, wire.ErrMoved
	}
	if err != nil {
		return nil, p.dialer.unavailable(alongside(ctx, err))
	}
	return c, nil
}

func (p *pool) takeIdle() (c idleConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle[last] = p.idle[last], idleConn{}
		p.idle = p.idle[:last]
	}
	return c
}

func (p *pool) giveBack(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	p.idle = append(p.idle, idleConn{c, time.Now()})
	p.trimLater()
}

// trimLater gives the connections beyond poolSize a moment to be borrowed again:
// many consumers that are woken together all come back. The lock is held.
func (p *pool) trimLater() {
	if len(p.idle) <= poolSize || p.trim != nil {
		return
	}
	p.trim = time.AfterFunc(trustTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		stale := 0
		for ; len(p.idle)-stale > poolSize && time.Since(p.idle[stale].since) >= trustTime; stale++ {
			p.idle[stale].close()
		}
		p.idle, p.trim = slices.Delete(p.idle, 0, stale), nil
		p.trimLater()
	})
}

func (p *pool) closeIdle() {
	for c := p.takeIdle(); c.conn != nil; c = p.takeIdle() {
		c.close()
	}
}

// close leaves the calls that run their connections, and keeps none from then on.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	if p.trim != nil {
		p.trim.Stop()
	}
	p.mu.Unlock()
	p.closeIdle()
}
