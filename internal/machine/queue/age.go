package queue

import (
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A pending message's age counts from when it was due: at its publish, at the end of
// its delay or back-off, or at its retry or replay. A release does not start it anew.

func (q *Queue) pendingSince(due record.Time, run Run) Run {
	if q.store.Format >= format.V2 {
		run.since = due
	}
	return run
}

// Oldest has the two candidates for the pending message that has waited longest.
type Oldest struct {
	// Published, unless nil, is the first of those that were due at their publish,
	// whose time only its log knows.
	Published *Ref
	// Due, unless zero, is the earliest time at which any other was due.
	Due record.Time
}

// maxAgeRuns bounds the runs of one priority that [Queue.OldestPending] looks at.
const maxAgeRuns = 64

// OldestPending looks at the front of each priority, up to a message that was due
// at its publish. All behind that one arrived later, and so were due later.
func (q *Queue) OldestPending() (o Oldest) {
	var first Seq
	for _, id := range [...]shelfID{ready, blocked} {
		s, looked := q.shelf(id), 0
		for run := s.front(); run != nil; {
			if run.since == 0 && (o.Published == nil || run.seq < first) {
				o.Published, first = new(new(q.store.refs(run)).Ref(0)), run.seq
			}
			o.Due = earlier(o.Due, run.since)
			next := run.last().next()
			looked++
			if run.since == 0 || looked == maxAgeRuns {
				next = place{rank: run.rank + 1}
			}
			rank := run.rank
			run = s.seek(next)
			if run != nil && run.rank != rank {
				looked = 0
			}
		}
	}
	return o
}
