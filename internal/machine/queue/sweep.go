package queue

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// stepRuns bounds the runs that one step of any long job handles, so that
// other work waits a millisecond or so at most.
const stepRuns = 4096

// Action is what a sweep does to the messages that it selects. Its values are stored.
type Action uint8

// The actions.
const (
	Count       Action = iota + 1
	Purge              // removes them
	Retry              // makes failed ones pending
	CompleteNow        // completes leased ones, without their receipt
	FailNow            // fails ready or leased ones for good, without their receipt
	expire             // removes those whose TTL has run out
	unblock            // makes failed ones let go of their keys
)

// Sweep is a walk over a queue that acts on some of its messages, a step at a time.
type Sweep struct {
	Action Action
	States StateSet

	// Each of these, if set, narrows the choice.
	Refs          []Ref // sorted by [CompareRefs]
	Log           record.LogID
	ErrorContains string

	Error string // for FailNow

	cursor Cursor
	endSeq Seq // later arrivals are left alone, so that the sweep ends
	found  int // of Refs
}

// Done reports whether the sweep has passed every message.
func (s *Sweep) Done() bool { return s.cursor.Done() }

// CompareRefs orders references by log, partition and offset.
func CompareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Source.Log, b.Source.Log),
		cmp.Compare(a.Source.Partition, b.Source.Partition), cmp.Compare(a.Offset, b.Offset))
}

// CodeRef lists the fields of a reference.
func CodeRef(c *codec.Coder, ref *Ref) {
	CodeSource(c, &ref.Source)
	codec.Int(c, &ref.Offset)
}

// Code lists the fields of a sweep.
func (s *Sweep) Code(c *codec.Coder) {
	codec.Uint(c, &s.Action)
	codec.Uint(c, &s.States)
	codec.Slice(c, &s.Refs, CodeRef)
	codec.Uint(c, &s.Log)
	codec.String(c, &s.ErrorContains)
	codec.String(c, &s.Error)
	s.cursor.Code(c)
	codec.Uint(c, &s.endSeq)
	codec.Int(c, &s.found)
}

// Step advances a sweep, and returns how many messages it acted on.
func (q *Queue) Step(now record.Time, s *Sweep) (count int64) {
	q.touch()
	if s.cursor == (Cursor{}) {
		s.endSeq = q.nextSeq
	}
	for range stepRuns {
		e, ok := q.Next(&s.cursor, s.States, math.MaxInt32)
		if !ok {
			break
		}
		if e.seq >= s.endSeq && s.Action != expire {
			if e.state == statePending {
				s.cursor.at = place{rank: e.rank + 1}
			}
			continue
		}
		if s.narrow(&e) && q.act(now, s, &e) {
			count += int64(e.Count)
			if len(s.Refs) > 0 && s.foundLast(q) {
				s.cursor = Cursor{state: stateCount}
			}
		}
	}
	q.leases.tidy()
	return count
}

// foundLast counts a message that Refs names, and reports whether no more can
// follow. A sweep acts on every copy of one, unless it settles a single delivery.
func (s *Sweep) foundLast(q *Queue) bool {
	s.found++
	return s.found >= len(s.Refs) && (!q.hasCopies || s.Action == CompleteNow || s.Action == FailNow)
}

// narrow cuts e down to its first messages that the sweep selects, if any.
func (s *Sweep) narrow(e *Entry) bool {
	if (s.Log != 0 && e.Source.Log != s.Log) ||
		(s.ErrorContains != "" && !strings.Contains(e.History.LastError(), s.ErrorContains)) {
		return false
	}
	n := e.Count
	if s.Action != expire {
		n = int32(min(Seq(n), s.endSeq-e.seq))
	}
	if len(s.Refs) > 0 {
		i, _ := slices.BinarySearchFunc(s.Refs, Ref{e.Source, e.Offset}, CompareRefs)
		if i == len(s.Refs) {
			return false
		}
		index, ok := e.Index(s.Refs[i])
		if !ok {
			return false
		}
		e.skip(index)
		n = 1
	}
	e.Run = e.cut(n)
	s.cursor.at = place{e.at.rank, e.at.seq + Seq(n)}
	return true
}

// act carries out a sweep's action on an entry, and reports whether it applied.
func (q *Queue) act(now record.Time, s *Sweep, e *Entry) bool {
	switch s.Action {
	case Count:
	case Purge:
		run := q.take(e)
		if e.state != stateCompleted {
			q.finish(&run, e.Blocked())
			q.purged += int64(run.Count)
		}
		q.forget(&run)
	case Retry:
		q.retry(now, q.take(e))
	case CompleteNow:
		q.complete(now, q.take(e))
	case FailNow:
		if e.Blocked() {
			return false
		}
		q.failAttempt(now, q.take(e), Failure{Error: s.Error, Final: true})
	case expire:
		if !e.expiredBy(now) {
			q.noteExpiry(&e.Run)
			return false
		}
		q.discard(e.shelf, e.at, e.Count, &q.expired)
	case unblock:
		run := q.take(e)
		q.leaveLine(&run, false)
		q.shelf(failed).insert(0, run)
	}
	return true
}
