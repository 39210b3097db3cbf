package amqp

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/broker"
)

// pending is what a connection has asked of the broker, and has not waited for.
type pending struct {
	// gathered and settlements are not proposed yet.
	gathered    publishes
	settlements settlements
	// last is the latest proposal. Those before it have taken effect when it has, but for the costly ones, whose latest is lastCostly.
	last, lastCostly *broker.Pending
	// unconfirmed are the publishes that close their channel if they are refused.
	unconfirmed []*verdict
	// unsteady has a channel for each consumer that has yet to make its first pull, or to give back its last.
	unsteady []<-chan struct{}
	// assembling counts the messages of which some frames have come, and the transactions that have any. The reader reads it without the lock.
	assembling atomic.Int32
}

// propose proposes the publishes first, so that no ack outlasts a crash which the message sent before it does not.
func (c *conn) propose() {
	c.proposePublishes()
	c.settleNow(&c.settlements)
}

// note takes a proposal, or nil.
func (c *conn) note(p *broker.Pending) {
	switch {
	case p == nil || p.Ready():
	case p.MayBePassed():
		c.lastCostly = p
	default:
		c.last = p
	}
}

// catchUp returns once all that the client has sent has taken effect, and any refusal has closed its channel.
func (c *conn) catchUp() error {
	c.propose()
	c.awaitEffects(c.ctx)
	return c.ctx.Err()
}

func (c *conn) awaitEffects(ctx context.Context) {
	c.syncLinks()
	for ctx.Err() == nil && (c.last != nil || c.lastCostly != nil || len(c.unsteady) > 0 || len(c.unconfirmed) > 0) {
		last, unsteady, unconfirmed := [...]*broker.Pending{c.last, c.lastCostly}, c.unsteady, c.unconfirmed
		c.last, c.lastCostly, c.unsteady, c.unconfirmed = nil, nil, nil, nil
		c.unlocked(func() {
			for _, done := range unsteady {
				<-done
			}
			for _, p := range last {
				if p != nil {
					_, _ = p.Wait(ctx) // whoever needs its answer has another way to it
				}
			}
		})
		for _, v := range unconfirmed {
			if v.outcomes.await(ctx) == nil {
				v.closeIfRefused()
			}
		}
		c.propose()
		c.syncLinks()
	}
}

// watch notes publishes without confirms, and forgets those that are known to have gone well.
func (c *conn) watch(v *verdict) {
	first := slices.IndexFunc(c.unconfirmed, func(v *verdict) bool { return !v.passed.Load() })
	if first < 0 {
		first = len(c.unconfirmed)
	}
	clear(c.unconfirmed[:first])
	c.unconfirmed = append(c.unconfirmed[first:], v)
}
