package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/record"
)

// consumers is who is using a queue now. It is not durable.
type consumers struct {
	waiting []*waiter // in turn
	// promised counts the messages that proposed pulls are about to take.
	promised int64
	// latest is closed once the last of those pulls is answered.
	latest <-chan struct{}
	// heard is when each consumer last pulled or settled.
	heard   map[string]record.Time
	pruneAt int

	// owner has an exclusive queue, if owned.
	owner string
	owned bool
}

// waiter is a pull that waits for its turn.
type waiter struct {
	consumer string
	limit    int
	// turn gets its proposed operation, or nil if the queue has been deleted.
	turn chan *call
	// behind, if it has left without a turn, is [consumers.latest] while any was promised.
	behind <-chan struct{}
}

// hear notes that a consumer is alive.
func (box *mailbox) hear(consumer string, now record.Time) *consumers {
	if box.consumers == nil {
		box.consumers = &consumers{heard: map[string]record.Time{}}
		// After a restart, an exclusive queue stays with who was working on it.
		if holder, ok := box.Leaseholder(); ok && box.Config.Access == api.AccessExclusive {
			box.consumers.owner, box.consumers.owned = holder, true
			box.consumers.heard[holder] = now
		}
	}
	cs := box.consumers
	if len(cs.heard) > cs.pruneAt {
		box.forgetSilent(now)
		cs.pruneAt = 2*len(cs.heard) + 8
	}
	cs.heard[consumer], box.lastUsed = now, now
	return cs
}

// forgetSilent forgets the consumers that have been silent for a lease.
func (box *mailbox) forgetSilent(now record.Time) {
	cs := box.consumers
	for _, w := range cs.waiting {
		cs.heard[w.consumer] = now
	}
	maps.DeleteFunc(cs.heard, func(_ string, at record.Time) bool { return at.Add(box.Config.Lease) <= now })
}

func (box *mailbox) forgetConsumer(consumer string) {
	if cs := box.consumers; cs != nil {
		delete(cs.heard, consumer)
		cs.owned = cs.owned && cs.owner != consumer
	}
}

func (box *mailbox) countConsumers(now record.Time) int {
	if box.consumers == nil {
		return 0
	}
	box.forgetSilent(now)
	return len(box.consumers.heard)
}

// unusedAt returns when the queue expires if no consumer comes, or zero for never.
func (box *mailbox) unusedAt() record.Time {
	if box.Config.ExpiresAfter == 0 || box.space == nil || box.HasLeases() || (box.consumers != nil && len(box.consumers.waiting) > 0) {
		return 0
	}
	return box.lastUsed.Add(box.Config.ExpiresAfter)
}

// dispatch proposes a pull for each waiter whose turn has come.
func (b *Broker) dispatch(box *mailbox) {
	if box.lastUsed == 0 || (box.hadLeases && !box.HasLeases()) {
		box.lastUsed = b.clock.now()
	}
	box.hadLeases = box.HasLeases()
	cs := box.consumers
	if cs == nil || len(cs.waiting) == 0 {
		return
	}
	if box.space == nil {
		for _, w := range cs.waiting {
			w.turn <- nil
		}
		cs.waiting = nil
		return
	}
	now := b.clock.now()
	for i := box.nextInTurn(now); i >= 0 && box.Available() > cs.promised; i = box.nextInTurn(now) {
		w := cs.remove(i)
		cs.heard[w.consumer], box.lastUsed = now, now
		op := &pullOp{queue: box.ID(), consumer: w.consumer, limit: box.fairPart(w), box: box, promises: box.device != nil}
		op.promised = min(int64(op.limit), box.Available()-cs.promised)
		cs.promised += op.promised
		c := newCall(op)
		cs.latest = c.done
		b.proposals.add(c)
		w.turn <- c
	}
}

// nextInTurn returns the index of the waiter to serve next, or -1.
func (box *mailbox) nextInTurn(now record.Time) int {
	cs := box.consumers
	if len(cs.waiting) == 0 {
		return -1
	}
	if box.Config.Access != api.AccessExclusive {
		cs.owned = false
		return 0
	}
	if cs.owned {
		if i := slices.IndexFunc(cs.waiting, func(w *waiter) bool { return w.consumer == cs.owner }); i >= 0 {
			return i
		}
		if now < cs.heard[cs.owner].Add(box.Config.Lease) {
			return -1
		}
	}
	cs.owner, cs.owned = cs.waiting[0].consumer, true
	return 0
}

// patience returns how long a waiter may sleep before an exclusive queue could
// have passed to it.
func (box *mailbox) patience(now record.Time) time.Duration {
	if cs := box.consumers; cs.owned {
		if left := between(now, cs.heard[cs.owner].Add(box.Config.Lease)); left > 0 {
			return left
		}
		return box.Config.Lease
	}
	return max(box.Config.Lease, time.Second) // it may be made exclusive meanwhile
}

func (cs *consumers) remove(i int) *waiter {
	w := cs.waiting[i]
	if i == 0 {
		cs.waiting[0], cs.waiting = nil, cs.waiting[1:]
	} else {
		cs.waiting = slices.Delete(cs.waiting, i, i+1)
	}
	return w
}
