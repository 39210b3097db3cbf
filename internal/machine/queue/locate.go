package queue

import (
	"math"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// A queue has no index by id. Where it has many leases, the caller who settles one by its id
// finds that first, a step at a time, so that apply has only one place to look.

// Locate moves a sweep over leases on by a step, or else to its first message, and reports the latter. It changes nothing else.
func (q *Queue) Locate(s *Sweep) bool {
	s.endSeq = q.nextSeq
	for work := 0; work < stepRuns; {
		e, ok := q.Next(&s.cursor, s.States, math.MaxInt32)
		if !ok {
			break
		}
		if first, end := s.chosen(&e, e.Count); first < end {
			s.cursor = Cursor{e.state, place{seq: e.at.seq + Seq(first)}}
			return true
		}
		work += e.Weight()
	}
	return false
}

// Begun reports whether the sweep has moved from its start.
func (s *Sweep) Begun() bool { return s.cursor != (Cursor{}) }

// ActOnLocated reports false if the delivery that [Queue.Locate] has found is no longer leased.
func (q *Queue) ActOnLocated(now record.Time, s Sweep) bool {
	at := DeliverySeq(s.cursor.at.seq)
	i := q.leases.search(at)
	if i == len(q.leases.list) || q.leases.list[i].state == stateNone || q.leases.list[i].deliverySeq > at {
		return false
	}
	s.cursor.state = q.leases.list[i].state
	return q.Step(now, &s) > 0
}
