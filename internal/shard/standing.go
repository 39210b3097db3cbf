package shard

import (
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

// Standing is a consumer that is there from when it says so until it says that it has gone, as an AMQP
// one is, however long it is silent in between. Its fields do not change once it stands.
type Standing struct {
	Queue machine.Queue
	Name  string
	// Sole keeps all other standing consumers off the queue.
	Sole bool
	// Priority puts it before those with a lower one, while it is [View.SetEager].
	Priority int64
	// Deleted is called if the queue is, under the shard's lock. It must not block.
	Deleted func()

	eager bool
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
	c.eager, l.standing, l.ranked = true, append(l.standing, c), l.ranked || c.Priority != 0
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
	l.forget(c.Name)
	v.NoteUse(c.Queue)
	return len(l.standing) == 0
}

// SetEager says whether a consumer is about to pull, if it is not pulling now.
func (v View) SetEager(c *Standing, eager bool) {
	c.eager = eager
	if u := v.s.consumers.of[c.Queue]; !eager && u != nil && u.line != nil && u.line.ranked {
		v.s.consumers.dispatch(v.Of(c.Queue), u)
	}
}

// NoteUse starts a queue's expires_after anew.
func (v View) NoteUse(q machine.Queue) {
	v.s.consumers.use(q).lastUsed = v.Now
	v.s.attend(v.Of(q))
	v.s.janitor.reconsider(v.s.consumers.timers.first(), v.s.machine.Time())
}

// Demand counts a queue's standing consumers, and its pending messages that no pull is about to take.
func (v View) Demand(q machine.Queue) (standing int, pending int64) {
	pending = v.Of(q).Counts().Pending
	if u := v.s.consumers.of[q]; u != nil && u.line != nil {
		return len(u.line.standing), max(pending-u.line.promised, 0)
	}
	return 0, pending
}

// nextByPriority returns the first waiter that no eager consumer outranks, or -1.
func (l *line) nextByPriority() int {
	var top *Standing
	for _, c := range l.standing {
		if c.eager && (top == nil || c.Priority > top.Priority) {
			top = c
		}
	}
	return slices.IndexFunc(l.waiting, func(w *waiter) bool {
		return top == nil || w.standing == nil || w.standing.Priority >= top.Priority
	})
}

// share returns how many of the messages that are left a held pull may take, so that those who wait behind it get some.
func (l *line) share(w *waiter, left int64, settings *api.QueueConfig) int64 {
	if w.standing == nil || l.ranked || settings.Access == api.AccessExclusive {
		return math.MaxInt64
	}
	return (left-1)/int64(len(l.waiting)+1) + 1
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
		c.Deleted()
	}
	l.standing = nil
}
