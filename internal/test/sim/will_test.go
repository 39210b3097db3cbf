package sim

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
)

// will is what the device leaves to be published. It is never changed.
type will struct {
	*message
	delay time.Duration
}

// newWill may return none. Only one namespace has wills, since two that fell due together
// would be published in any order. The model leaves out wills that meet a full disk.
func (s *simulation) newWill(space string) *will {
	if space != api.DefaultNamespace || s.tight || s.oneIn(2) {
		return nil
	}
	s.messages++
	size := pick(s, sizes...)
	// No created topic stores it, as a will cannot choose its partition.
	m := api.Message{Topic: "x/" + pick(s, keys...), Value: newValue(s.messages, size), From: "d", Retain: s.oneIn(3), TTL: pick(s, 0, 0, 5*time.Second)}
	return &will{&message{Message: m, number: s.messages, size: int64(size)}, pick(s, 0, 0, time.Second, 10*time.Second)}
}

func (l *will) forBroker() *mqttsession.Will {
	if l == nil {
		return nil
	}
	return &mqttsession.Will{Message: l.Message, Delay: l.delay}
}

// sessionWithWill returns nil if there is none.
func (w *world) sessionWithWill() *queue {
	if q := w.space(api.DefaultNamespace).queue(sessionQueue); q != nil && q.session.will != nil {
		return q
	}
	return nil
}

// willIsDue reports whether the client has been gone for its will's delay, or its session has ended.
func (d *session) willIsDue(now time.Time) bool {
	return d.will != nil && d.visit == 0 && (d.expired(now) || !d.leftAt.Add(d.will.delay).After(now))
}

func (d *session) triesWill(now time.Time) bool { return d.willIsDue(now) && !d.willRetry.After(now) }

// publishWill takes the will from a session in the same step, unless it is to be tried again.
func (w *world) publishWill(q *queue, retry bool) {
	_, err := w.publish(api.DefaultNamespace, []*message{q.session.will.message})
	if err != nil {
		w.promise()
	}
	if d := &q.session; retry && errors.Is(err, api.ErrQueueFull) {
		waited := w.now.Sub(d.leftAt.Add(d.will.delay))
		if !d.ends.IsZero() {
			waited = max(waited, w.now.Sub(d.ends))
		}
		d.willRetry = w.now.Add(min(max(waited, time.Second), time.Minute))
		return
	}
	q.session.will = nil
	w.wills++
	if sp := w.space(api.DefaultNamespace); q.session.expired(w.now) {
		sp.queues = without(sp.queues, q)
	}
}

// publishDueWill is the first step of a tick. It returns the session, which has no part in the second.
func (w *world) publishDueWill() *queue {
	q := w.sessionWithWill()
	if q == nil || !q.session.triesWill(w.now) {
		return nil
	}
	w.publishWill(q, true)
	w.serveWaiters()
	return q
}

// publishWillBeforeConnect spares only a will whose delay a resumption has come within.
func (w *world) publishWillBeforeConnect(space string, clean bool) {
	q := w.sessionWithWill()
	if q != nil && space == api.DefaultNamespace && (clean || q.session.will.delay == 0 || q.session.willIsDue(w.now)) {
		w.publishWill(q, false)
	}
}
