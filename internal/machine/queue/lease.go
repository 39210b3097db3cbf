package queue

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxLeases bounds the memory of one queue's leases, in runs.
const maxLeases = 1 << 20

// lease is a run that is out with a consumer. Its messages have consecutive
// delivery numbers, from deliverySeq on.
type lease struct {
	Run
	deliverySeq DeliverySeq
	epoch       Epoch
	consumer    string
	deadline    record.Time // of the lease if active, of the grace if delayed
	state       stateID     // active, delayed, or none once it has ended
}

func (l *lease) end() DeliverySeq { return l.deliverySeq + DeliverySeq(l.Count) }

// leases are a queue's leases. Ended ones stay in the list until they are half
// of it, so that settling one at a time does not move the rest each time.
//
// Always: list is sorted by delivery number, and no lease's deadline is before deadline.
type leases struct {
	list            []lease
	ended           int
	deadline        record.Time
	active, delayed int64 // messages
	bytes           int64
	// byTenant counts the active ones, unless it is nil: see activeOf.
	byTenant map[TenantHash]int64
}

func (ls *leases) add(l lease) {
	ls.list = append(ls.list, l)
	ls.count(&l, +1)
	ls.deadline = earlier(ls.deadline, l.deadline)
}

func (ls *leases) count(l *lease, sign int64) {
	ls.bytes += sign * int64(l.Bytes)
	if l.state == stateActive {
		ls.active += sign * int64(l.Count)
		if ls.byTenant != nil {
			ls.countTenant(l, sign)
		}
	} else {
		ls.delayed += sign * int64(l.Count)
	}
}

// move gives a lease a new state and deadline.
func (ls *leases) move(l *lease, state stateID, deadline record.Time) {
	ls.count(l, -1)
	l.state, l.deadline = state, deadline
	ls.count(l, +1)
	ls.deadline = earlier(ls.deadline, deadline)
}

// closeLease ends a lease and returns its run. Call tidy when done with the list.
func (q *Queue) closeLease(l *lease) Run {
	q.leases.count(l, -1)
	l.state = stateNone
	q.leases.ended++
	q.fairness.uncap()
	return l.Run
}

func (ls *leases) tidy() {
	switch {
	case ls.ended == len(ls.list):
		*ls = leases{}
	case ls.ended > len(ls.list)/2:
		ls.compact()
	}
}

func (ls *leases) compact() {
	ls.list = slices.DeleteFunc(ls.list, func(l lease) bool { return l.state == stateNone })
	ls.ended = 0
}

// search returns the index of the first lease that has t or a later delivery number.
func (ls *leases) search(t DeliverySeq) int {
	return sort.Search(len(ls.list), func(i int) bool { return ls.list[i].end() > t })
}

// isolate splits the lease at index i so that its delivery numbers from first to end
// are a lease of their own, and returns that one's index.
func (q *Queue) isolate(i int, first, end DeliverySeq) int {
	ls := &q.leases
	split := func(at DeliverySeq) {
		q.store.passOver(len(ls.list) - i)
		ls.list = slices.Insert(ls.list, i, q.cutLease(&ls.list[i], at))
	}
	if first > ls.list[i].deliverySeq {
		split(first)
		i++
	}
	if end < ls.list[i].end() {
		split(end)
	}
	return i
}

func (ls *leases) code(c *codec.Coder) {
	ls.compact()
	var runs RunCoder
	var before lease
	codec.Slice(c, &ls.list, func(c *codec.Coder, l *lease) {
		runs.Code(c, &l.Run)
		// The leases of one pull differ in nothing but their runs.
		same := l.deliverySeq == before.end() && l.epoch == before.epoch && l.consumer == before.consumer &&
			l.deadline == before.deadline && l.state == before.state
		codec.Bool(c, &same)
		if same {
			l.deliverySeq, l.epoch, l.consumer = before.end(), before.epoch, before.consumer
			l.deadline, l.state = before.deadline, before.state
		} else {
			codec.Nested(c, l.codeTerms)
		}
		before = *l
		if c.Reading() {
			ls.count(l, +1)
		}
	})
	codec.Int(c, &ls.deadline)
}

func (l *lease) codeTerms(c *codec.Coder) {
	codec.Uint(c, &l.deliverySeq)
	codec.Uint(c, &l.epoch)
	codec.String(c, &l.consumer)
	codec.Int(c, &l.deadline)
	codec.Uint(c, &l.state)
}

// expireLeases delays the active messages whose lease has run out, and ends the
// attempt of the delayed ones whose grace has.
func (q *Queue) expireLeases(now record.Time) {
	ls := &q.leases
	if ls.deadline == 0 || ls.deadline > now {
		return
	}
	ls.deadline = 0
	q.fairness.uncap()
	q.store.passOver(len(ls.list))
	for i, steps := 0, 0; i < len(ls.list); i++ {
		l := &ls.list[i]
		if l.state == stateActive && l.deadline <= now && steps < stepRuns {
			q.note(&l.Run, stateDelayed, now, "")
			ls.move(l, stateDelayed, l.deadline.Add(max(q.Config.Grace, 0)))
			steps++
		}
		if l.state == stateDelayed && l.deadline <= now && steps < stepRuns {
			q.failAttempt(now, q.closeLease(l), Failure{Error: "the lease and its grace ran out"})
			steps++
		}
		if l.state != stateNone {
			ls.deadline = earlier(ls.deadline, l.deadline)
		}
	}
	ls.tidy()
}

// Leaseholder returns the consumer that has the newest active message.
func (q *Queue) Leaseholder() (consumer string, ok bool) {
	for _, l := range slices.Backward(q.leases.list) {
		if l.state == stateActive {
			return l.consumer, true
		}
	}
	return "", false
}

// Leave takes back what a consumer still has, with that attempt spent.
func (q *Queue) Leave(now record.Time, consumer string) { q.leave(now, consumer, math.MaxInt) }

// StepLeave is a step of Leave, and reports whether more is left.
func (q *Queue) StepLeave(now record.Time, consumer string) (more bool) {
	return q.leave(now, consumer, stepRuns)
}

func (q *Queue) leave(now record.Time, consumer string, most int) (more bool) {
	q.store.passOver(len(q.leases.list))
	for i := 0; i < len(q.leases.list) && !more; i++ {
		switch l := &q.leases.list[i]; {
		case l.state == stateNone || l.consumer != consumer:
		case most == 0:
			more = true
		default:
			q.failAttempt(now, q.closeLease(l), Failure{Error: "the consumer left", RetryAfter: atOnce})
			most--
		}
	}
	q.leases.tidy()
	q.touch()
	return more
}

// HasLeases reports whether any message is out with a consumer.
func (q *Queue) HasLeases() bool { return q.leases.active+q.leases.delayed > 0 }

// Postpone makes every lease, or its grace, end so much later.
func (q *Queue) Postpone(by time.Duration) {
	q.moveDeadlines(func(l *lease) record.Time { return l.deadline.Add(by) })
}

// Renew leaves every lease, or its grace, at least its full length from now.
func (q *Queue) Renew(now record.Time) {
	q.moveDeadlines(func(l *lease) record.Time {
		if l.state == stateDelayed {
			return max(l.deadline, now.Add(q.Config.Grace))
		}
		return max(l.deadline, now.Add(q.Config.Lease))
	})
}

func (q *Queue) moveDeadlines(to func(*lease) record.Time) {
	ls := &q.leases
	ls.deadline = 0
	for i := range ls.list {
		if l := &ls.list[i]; l.state != stateNone {
			l.deadline = to(l)
			ls.deadline = earlier(ls.deadline, l.deadline)
		}
	}
	q.touch()
}
