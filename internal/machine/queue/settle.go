package queue

import (
	"cmp"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Verb is what a consumer does with a delivery. Its values are stored.
type Verb uint8

// The verbs.
const (
	Complete Verb = iota + 1
	Fail
	Release
	Extend
	// Reject is AMQP's: it fails the delivery for good, which a classic queue takes as leave to discard it.
	Reject
)

// Settlement is what a consumer says of some deliveries.
type Settlement struct {
	Verb     Verb
	Receipts []Receipts
	Failure  Failure       // for Fail; a Release heeds only its RetryAfter
	Lease    time.Duration // for Extend; 0 means the queue's
}

// Code lists the fields of a settlement.
func (s *Settlement) Code(c *codec.Coder) {
	codec.Uint(c, &s.Verb)
	codec.Slice(c, &s.Receipts, CodeReceipts)
	codec.String(c, &s.Failure.Error)
	codec.Bool(c, &s.Failure.Final)
	codec.Int(c, &s.Failure.RetryAfter)
	codec.Int(c, &s.Lease)
}

// Unsettled holds the receipts of a settlement that have no lease.
type Unsettled struct {
	// Repeated were settled in the same way before. Lost are all others.
	Repeated, Lost []Receipts
	// Leased reports whether any of the settlement's receipts had a lease, and
	// Consumer is who had it.
	Leased   bool
	Consumer string
}

// Check tells what [Queue.Settle] would return, and changes nothing.
func (q *Queue) Check(s *Settlement) Unsettled {
	return q.eachLease(s, func(i int, _ Receipts) int { return i })
}

// Settle carries out a settlement for each receipt that has its lease.
func (q *Queue) Settle(now record.Time, s *Settlement) Unsettled {
	q.touch()
	q.isolateAll(s)
	if s.Verb == Complete && q.Config.Order == api.OrderKey {
		q.passOnKeys(s)
	}
	var done []Receipts
	unsettled := q.eachLease(s, func(i int, r Receipts) int {
		i = q.isolate(i, r.First, r.End)
		l := &q.leases.list[i]
		switch s.Verb {
		case Complete:
			q.complete(now, q.closeLease(l))
		case Fail:
			q.failAttempt(now, q.closeLease(l), s.Failure)
		case Release:
			q.release(now, q.closeLease(l), s.Failure.RetryAfter)
		case Reject:
			q.reject(now, q.closeLease(l))
		case Extend:
			return q.extend(now, i, s.Lease)
		}
		done = r.AppendTo(done)
		return i
	})
	for _, r := range done {
		q.remember(s.Verb, r)
	}
	q.leases.tidy()
	if q.isClassic() { // what has come back counts towards its limits again
		q.dropExcess(now, 0)
	}
	return unsettled
}

// eachLease calls visit with each lease's index and the settlement's receipts
// for it. Visit returns the index at which those receipts then are.
func (q *Queue) eachLease(s *Settlement, visit func(i int, r Receipts) int) (u Unsettled) {
	for _, rest := range s.Receipts {
		if rest.Queue != uint32(q.id) {
			u.Lost = rest.AppendTo(u.Lost)
			continue
		}
		for i := q.leases.search(rest.First); rest.First < rest.End; {
			part := rest
			switch list := q.leases.list; {
			case i == len(list):
				q.recall(s.Verb, part, &u)
			case list[i].deliverySeq > rest.First:
				part.End = min(rest.End, list[i].deliverySeq)
				q.recall(s.Verb, part, &u)
			case list[i].state == stateNone || list[i].epoch != rest.Epoch:
				part.End = min(rest.End, list[i].end())
				q.recall(s.Verb, part, &u)
				i++
			default:
				part.End = min(rest.End, list[i].end())
				u.Leased, u.Consumer = true, list[i].consumer
				i = visit(i, part) + 1
			}
			rest.First = part.End
		}
	}
	return u
}

func (q *Queue) release(now record.Time, run Run, wait time.Duration) {
	run.Attempts--
	if wait > 0 && q.store.Format >= format.V2 {
		q.note(&run, stateScheduled, now, "")
		q.schedule(run, now.Add(wait))
		return
	}
	q.note(&run, statePending, now, "")
	q.offer(run)
}

// extend renews the lease at index i. As many delayed messages turn active again
// as there is room for. It returns the index at which the last message then is.
func (q *Queue) extend(now record.Time, i int, by time.Duration) int {
	deadline := now.Add(cmp.Or(by, q.Config.Lease))
	l := &q.leases.list[i]
	count, revived := int64(l.Count), int64(l.Count)
	if limit := int64(slice.Share(q.store.Slice, q.Config.MaxActive)); limit > 0 {
		revived = min(count, limit-q.leases.active)
	}
	revived = min(revived, q.roomFor(l.Tenant))
	if l.state == stateDelayed && revived > 0 {
		i = q.isolate(i, l.deliverySeq, l.deliverySeq+DeliverySeq(revived))
		l = &q.leases.list[i]
		q.note(&l.Run, stateActive, now, l.consumer)
		q.leases.move(l, stateActive, deadline)
		if revived == count {
			return i
		}
		i++
		l = &q.leases.list[i]
	}
	q.leases.move(l, l.state, deadline)
	return i
}

// complete finishes a run, and keeps it to be looked at until newer ones push
// it out.
func (q *Queue) complete(now record.Time, run Run) {
	q.finish(&run, false)
	q.completed += int64(run.Count)
	if q.Config.KeepCompleted <= 0 {
		q.forget(&run)
		return
	}
	q.note(&run, stateCompleted, now, "")
	run.Key, run.Tenant, run.Expires, run.Expendable, run.since = 0, 0, 0, false, 0
	q.shelf(completed).insert(uint64(q.completed), run)
	q.trimCompleted()
}

func (q *Queue) excessCompleted() int64 {
	return q.sizes[completed] - int64(max(q.Config.KeepCompleted, 0))
}

func (q *Queue) trimCompleted() {
	s := q.shelf(completed)
	for step := q.store.newStep(); q.excessCompleted() > 0 && step.next(); {
		oldest := s.front()
		run := s.remove(oldest.first(), int32(min(q.excessCompleted(), int64(oldest.Count))))
		q.forget(&run)
	}
}

// Failure is an [api.Failure] whose error has been through [ClipNote].
type Failure = api.Failure

// atOnce, as a failure's RetryAfter, skips the back-off.
const atOnce = api.None

// failAttempt schedules a run's next attempt, or fails it if it has none left.
func (q *Queue) failAttempt(now record.Time, run Run, f Failure) {
	spent := q.Config.MaxAttempts > 0 && int(run.Attempts) >= q.Config.MaxAttempts
	if spent && !f.Final && q.discards() {
		q.drop(run)
		return
	}
	if spent || f.Final {
		q.note(&run, stateFailed, now, f.Error)
		if q.Config.OnFailure == api.OnFailureSkip {
			q.leaveLine(&run, false)
		}
		run.Expires = 0 // it stays until somebody has looked at it
		rank := staysFailed
		if q.sendsOn(&run, failedLetter) {
			rank = failedLetter
		}
		q.shelf(failed).insert(rank, run)
		return
	}
	wait := f.RetryAfter
	if wait == 0 {
		wait = backoff.After(int(run.Attempts), q.Config.Backoff.Initial, q.Config.Backoff.Max)
	}
	if wait > 0 {
		q.note(&run, stateScheduled, now, f.Error)
		q.schedule(run, now.Add(wait))
	} else {
		q.note(&run, statePending, now, f.Error)
		q.offer(q.pendingSince(now, run))
	}
}

// retry makes a run from the failed shelf pending.
func (q *Queue) retry(now record.Time, run Run) {
	run.Attempts = 0
	q.note(&run, statePending, now, "")
	q.offer(q.pendingSince(now, run))
}
