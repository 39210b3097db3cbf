package shard

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Standing is a consumer that is there from when it says so until it says that it has gone, as an AMQP
// one is, however long it is silent in between. Its exported fields do not change once it stands.
type Standing struct {
	Queue machine.Queue
	Name  string
	// Sole keeps all other standing consumers off the queue.
	Sole bool
	// Priority puts it before those with a lower one, while it can take messages.
	Priority int64
	// Roams says that it stands in each slice of a wide queue, and IsGuest that another of those counts it.
	Roams, IsGuest bool
	// Deleted is called if the queue is, under the shard's lock. It must not block.
	Deleted func()

	// served counts what it has been dealt, and backBy is how long it keeps its turn while it is not in line.
	served int64
	backBy record.Time
	stands bool
	invitation
}

// ErrSoleConsumer refuses a consumer that would share a queue with one that must have it alone.
var ErrSoleConsumer = api.ErrExists.Withf("the queue is in exclusive use")

// Stand adds a consumer to a queue that has not been deleted.
func (v View) Stand(c *Standing) error {
	u := v.s.consumers.use(c.Queue)
	if u.line != nil && len(u.line.standing) > 0 && (c.Sole || u.line.standing[0].Sole) {
		return ErrSoleConsumer
	}
	u.hear(v.Of(c.Queue), c.Name, v.Now)
	l := u.line
	l.standing, l.ranked = append(l.standing, c), l.ranked || c.Priority != 0
	c.stands, l.roamed = true, c.Roams
	if c.IsGuest {
		l.guests++
	}
	l.expect(c, v.Now)
	return nil
}

// Withdraw undoes Stand, and reports whether that was the last consumer of a queue that still exists.
func (v View) Withdraw(c *Standing) (last bool) {
	u := v.s.consumers.of[c.Queue]
	if u == nil || u.line == nil || !slices.Contains(u.line.standing, c) {
		return false
	}
	l := u.line
	l.standing = slices.DeleteFunc(l.standing, func(other *Standing) bool { return other == c })
	l.watching = slices.DeleteFunc(l.watching, func(other *Standing) bool { return other == c })
	c.stands, c.invitation = false, invitation{}
	if c.IsGuest {
		l.guests--
	}
	l.forget(c.Name)
	v.NoteUse(c.Queue)
	return len(l.standing) == 0
}

// NoteUse starts a queue's expires_after anew.
func (v View) NoteUse(q machine.Queue) {
	v.s.consumers.use(q).lastUsed = v.Now
	v.s.attend(v.Of(q))
	v.s.janitor.reconsider(v.s.consumers.timers.first(), v.s.machine.Time())
}

// Demand counts a queue's standing consumers but for guests, and its pending messages that no pull is about to take.
func (v View) Demand(q machine.Queue) (standing int, pending int64) {
	pending = v.Of(q).Counts().Pending
	if u := v.s.consumers.of[q]; u != nil && u.line != nil {
		return len(u.line.standing) - u.line.guests, max(pending-u.line.promised, 0)
	}
	return 0, pending
}

// terms let a held pull have a message that expired while the pull was on its way, as one with a TTL of zero does.
func (w *waiter) terms(q machine.QueueView) queue.Terms {
	if !w.held {
		return queue.Terms{}
	}
	return queue.Terms{Held: true, AsOf: max(w.since, q.Time)}
}

// dismiss tells the standing consumers of a queue that it has been deleted.
func (l *line) dismiss() {
	for _, c := range l.standing {
		c.stands = false
		c.Deleted()
	}
	l.standing, l.watching, l.invited, l.guests = nil, nil, nil, 0
}
