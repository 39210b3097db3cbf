package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// settled is a delivery whose settlement may be repeated.
type settled struct {
	turn int
	verb broker.Verb
}

// settlement names its deliveries by their turns, in order.
type settlement struct {
	broker.Settlement
	turns []int
	batch []*message
}

// settle mostly picks deliveries that are still out, but also stale ones, settled
// ones and those of other queues.
func (s *simulation) settle() {
	space, name := s.pickQueueWith(func(q *queue) bool { return len(q.leases()) > 0 })
	var out []*entry
	if q := s.worlds[0].space(space).queue(name); q != nil {
		out = q.leases()
	}
	var st settlement
	odds, strays := pick(s, 1, 2, 3), len(out) == 0 || s.oneIn(4)
	for i, d := range s.deliveries {
		isOut := slices.ContainsFunc(out, func(e *entry) bool { return e.turn == d.turn })
		if (isOut && s.oneIn(odds)) || (strays && s.oneIn(len(s.deliveries)-i+1)) {
			st.turns, st.Receipts = append(st.turns, d.turn), append(st.Receipts, d.receipt)
		}
	}
	if st.turns == nil {
		s.pull()
		return
	}
	s.Shuffle(len(st.Receipts), func(i, j int) { st.Receipts[i], st.Receipts[j] = st.Receipts[j], st.Receipts[i] })
	st.Verb = pick(s, broker.Complete, broker.Complete, broker.Fail, broker.Fail, broker.Release, broker.Extend)
	switch {
	case st.Verb == broker.Fail:
		st.Failure = pick(s, api.Failure{Error: "timeout"}, api.Failure{Error: "broken", Final: true}, api.Failure{Error: "busy", RetryAfter: time.Second})
	case st.Verb == broker.Extend:
		st.Lease = pick(s, 0, 100*time.Millisecond, 10*time.Second)
	case st.Verb == broker.Complete && s.oneIn(3):
		st.batch = s.newMessages(space)
		st.Publish = envelopes(st.batch)
	}
	s.settleWith(space, name, &st)
	if s.oneIn(6) && st.batch != nil && !s.overflowing() && !s.check(false) {
		s.settleWith(space, name, &st)
	}
}

func (s *simulation) settleWith(space, name string, st *settlement) {
	s.logf("settle %v of %s: verb %d %+v %v %v", st.turns, name, st.Verb, st.Failure, st.Lease, st.batch)
	s.callQueue(space, name, func(ctx context.Context, _ api.Queue) reply {
		session := s.broker.NewSession(s.broker.Auth().Owner())
		defer session.Close(false)
		r := published(session.Settle(ctx, space, name, st.Settlement).Wait(ctx))
		if lost, ok := errors.AsType[*api.Error](r.err); ok {
			for _, d := range s.deliveries {
				if slices.Contains(lost.Receipts, d.receipt) {
					r.numbers = append(r.numbers, int64(d.turn))
				}
			}
		}
		return r
	}, func(w *world, q *queue) reply { return q.settle(w, space, st) })
}

func (q *queue) settle(w *world, space string, st *settlement) (r reply) {
	if w.space(space).violated(st.batch) {
		return refusal(api.ErrSchemaViolation)
	}
	var held []*entry
	var lost, repeated []int64
	leases := q.leases()
	for _, turn := range st.turns {
		if e := find(leases, func(e *entry) bool { return e.turn == turn }); e != nil {
			held = append(held, e)
		} else if slices.Contains(q.settled, settled{turn, st.Verb}) {
			repeated = append(repeated, int64(turn))
		} else {
			lost = append(lost, int64(turn))
		}
	}
	if lost != nil {
		r = reply{err: api.ErrLeaseLost, numbers: lost}
	}
	switch {
	case held == nil || (st.batch != nil && lost != nil):
		return r
	case st.batch == nil:
		w.promise()
	case repeated != nil:
		return reply{err: api.ErrLeaseLost, numbers: repeated}
	default:
		r = replyOf(w.publish(space, st.batch))
		if r.err != nil {
			return r
		}
	}
	for _, e := range held {
		if st.Verb != broker.Extend {
			q.settled = append(q.settled, settled{e.turn, st.Verb})
		}
		q.settleOne(w.now, e, st)
	}
	q.hear(w.now, held[len(held)-1].consumer)
	return r
}

func (q *queue) settleOne(now time.Time, e *entry, st *settlement) {
	switch st.Verb {
	case broker.Complete:
		q.leaveLine(e)
		q.counts.TotalCompleted++
		e.enter(api.StateCompleted, "")
		e.turn, e.expires = int(q.counts.TotalCompleted), (time.Time{})
		if q.config.KeepCompleted <= 0 {
			q.remove(e, nil)
		} else {
			q.trimCompleted()
		}
	case broker.Fail:
		q.fail(now, e, st.Failure)
	case broker.Release:
		e.attempts--
		e.enter(api.StatePending, "")
		q.offer(e)
	case broker.Extend:
		if limit := q.config.MaxActive; e.state == api.StateDelayed && !q.atCap(e) && (limit == 0 || len(q.list(api.StateActive)) < limit) {
			e.enter(api.StateActive, "")
		}
		e.until = now.Add(st.Lease)
		if st.Lease == 0 {
			e.until = now.Add(q.config.Lease)
		}
	}
}

func (q *queue) fail(now time.Time, e *entry, f api.Failure) {
	c := &q.config
	if f.Final || (c.MaxAttempts > 0 && e.attempts >= c.MaxAttempts) {
		e.enter(api.StateFailed, f.Error)
		e.expires = (time.Time{})
		if c.OnFailure == api.OnFailureSkip {
			q.leaveLine(e)
		}
		return
	}
	wait := f.RetryAfter
	if wait == 0 {
		wait = min(c.Backoff.Initial<<min(e.attempts-1, 16), c.Backoff.Max)
	}
	e.enter(api.StateScheduled, f.Error)
	e.until = now.Add(wait)
	if wait <= 0 {
		q.offer(e)
	}
}
