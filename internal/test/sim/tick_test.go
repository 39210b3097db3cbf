package sim

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// chore purges the messages of a deleted topic or, without one, makes failed
// messages let go of their keys.
type chore struct{ topic int }

// tick does all that is due, one journal entry's worth at a time.
func (w *world) tick() {
	if w.jumped {
		w.renewLeases()
	}
	for w.anyDue() {
		session := w.publishDueWill()
		w.risk()
		for sp, q := range w.allQueues {
			if q == session {
				continue
			}
			unused := q.unused(w.now)
			if !unused {
				q.tick(w.now)
			}
			if unused || q.drained() {
				sp.queues = without(sp.queues, q)
			}
		}
		w.serveWaiters()
	}
}

func (w *world) anyDue() bool {
	for _, q := range w.allQueues {
		if q.unused(w.now) || q.drained() || q.session.triesWill(w.now) || len(q.chores) > 0 || q.overflowing() || len(q.excessCompleted()) > 0 ||
			slices.ContainsFunc(q.entries, func(e *entry) bool { return e.due(w.now) || e.expired(w.now) }) {
			return true
		}
	}
	return false
}

func (q *queue) unused(now time.Time) bool {
	return (q.session.expired(now) && q.session.will == nil) || (q.config.ExpiresAfter > 0 && len(q.leases()) == 0 && !q.lastUsed.Add(q.config.ExpiresAfter).After(now))
}

func (e *entry) due(now time.Time) bool {
	return (e.state == api.StateScheduled || slices.Contains(leased, e.state)) && !e.until.After(now)
}

func (e *entry) expired(now time.Time) bool {
	return (e.state == api.StateScheduled || e.state == api.StatePending) && !e.expires.IsZero() && !e.expires.After(now)
}

func (q *queue) excessCompleted() []*entry {
	if int(q.load(states[5:]).messages) <= max(q.config.KeepCompleted, 0) {
		return nil
	}
	completed := q.list(api.StateCompleted)
	return completed[:len(completed)-max(q.config.KeepCompleted, 0)]
}

func (q *queue) trimCompleted() {
	for _, e := range q.excessCompleted() {
		q.remove(e, nil)
	}
}

func (q *queue) tick(now time.Time) {
	q.noteLeases(now)
	for _, e := range q.leases() {
		if e.state == api.StateActive && e.due(now) {
			e.enter(api.StateDelayed, "")
			e.until = e.until.Add(max(q.config.Grace, 0))
		}
		if e.due(now) {
			q.fail(now, e, api.Failure{Error: "the lease and its grace ran out"})
		}
	}
	for _, e := range q.list(api.StateScheduled) {
		if e.due(now) {
			q.offer(e)
		}
	}
	q.trimCompleted()
	q.dropExcess()
	if len(q.chores) > 0 {
		q.do(q.chores[0])
		q.chores = q.chores[1:]
		return
	}
	for _, e := range q.list(api.StateScheduled, api.StatePending) {
		if e.expired(now) {
			q.remove(e, &q.counts.Expired)
		}
	}
}

func (q *queue) do(c chore) {
	for _, e := range q.list(states...) {
		if c.topic == 0 && e.state == api.StateFailed {
			q.leaveLine(e)
		} else if c.topic != 0 && c.topic == e.topic {
			q.remove(e, &q.counts.Purged)
		}
	}
}
