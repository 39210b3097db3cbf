package queue

import (
	"math"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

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
	for step := q.store.newStep(); step.next(); {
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
		if q.narrow(s, &e) && q.act(now, s, &e) {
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
func (q *Queue) narrow(s *Sweep, e *Entry) bool {
	if s.ErrorContains != "" && !strings.Contains(e.History.LastError(), s.ErrorContains) {
		return false
	}
	end := e.Count
	if s.Action != expire {
		end = int32(min(Seq(end), s.endSeq-e.seq))
	}
	first, end := s.chosen(e, end)
	if first >= end {
		return false
	}
	q.skip(e, first)
	e.Run = q.store.cut(&e.Run, end-first)
	s.cursor.at = place{e.at.rank, e.at.seq + Seq(e.Count)}
	return true
}

// chosen returns the first stretch of an entry's messages, before limit, that Log and Refs select.
func (s *Sweep) chosen(e *Entry, limit int32) (first, end int32) {
	switch {
	case s.Log == 0 && len(s.Refs) == 0:
		return 0, limit
	case e.selection != 0:
		for first < limit && !s.selects(e.Ref(int(first))) {
			first++
		}
		end = min(first+1, limit)
		for len(s.Refs) == 0 && end < limit && s.selects(e.Ref(int(end))) {
			end++
		}
		return first, end
	case s.Log != 0 && e.Source.Log != s.Log:
		return 0, 0
	case len(s.Refs) == 0:
		return 0, limit
	}
	if i, _ := slices.BinarySearchFunc(s.Refs, e.Ref(0), CompareRefs); i < len(s.Refs) {
		if index, ok := e.Index(s.Refs[i]); ok {
			return index, index + 1
		}
	}
	return 0, 0
}

func (s *Sweep) selects(ref Ref) bool {
	_, named := slices.BinarySearchFunc(s.Refs, ref, CompareRefs)
	return (s.Log == 0 || ref.Source.Log == s.Log) && (named || len(s.Refs) == 0)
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
		q.giveUp(now, e.shelf, e.at, e.Count, expiredLetter)
	case unblock:
		run := q.take(e)
		q.leaveLine(&run, false)
		q.shelf(failed).insert(e.at.rank, run)
	}
	return true
}
