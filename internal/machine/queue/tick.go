package queue

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// rightAway is a time that has always passed.
const rightAway record.Time = 1

// NextTick returns when [Queue.Tick] next has work to do, or zero for never.
func (q *Queue) NextTick() record.Time {
	if len(q.chores) > 0 || q.excessCompleted() > 0 || q.overflowing() {
		return rightAway
	}
	return earlier(earlier(q.leases.deadline, q.firstDue), earlier(q.expiryTime(), q.promptExpiry()))
}

// Tick does a step of all that the passing of time calls for.
func (q *Queue) Tick(now record.Time) {
	q.touch()
	q.expireLeases(now)
	q.offerDue(now)
	q.expireOldest(now)
	q.startExpiry(now)
	q.trimCompleted()
	q.dropExcess(now, 0)
	if len(q.chores) == 0 {
		return
	}
	chore := &q.chores[0]
	q.Step(now, chore)
	if !chore.Done() {
		return
	}
	// A message that moved during the sweep may have been missed.
	if chore.Action == Purge && (q.Holds(chore.Log) || (chore.Log == 0 && !q.Empty())) {
		chore.cursor = Cursor{}
		return
	}
	q.chores = slices.Delete(q.chores, 0, 1)
}

// Forget has later ticks purge every message of a log that takes no new ones.
func (q *Queue) Forget(log record.LogID) {
	q.addChore(Sweep{Action: Purge, States: AllStates, Log: log})
}

// Discard has later ticks purge every message of a queue that takes no new ones.
func (q *Queue) Discard() {
	q.chores = nil
	q.addChore(Sweep{Action: Purge, States: AllStates})
}

func (q *Queue) addChore(s Sweep) {
	q.chores = append(q.chores, s)
	q.touch()
}

// schedule keeps a run back until it is due.
func (q *Queue) schedule(run Run, due record.Time) {
	q.noteExpiry(&run)
	q.shelf(scheduled).insert(uint64(due), run)
	q.firstDue = earlier(q.firstDue, due)
}

// offerDue makes scheduled messages pending, up to a step's worth.
func (q *Queue) offerDue(now record.Time) {
	s := q.shelf(scheduled)
	for steps := 0; q.firstDue != 0 && q.firstDue <= now && steps < stepRuns; steps++ {
		run := s.front()
		if run == nil {
			q.firstDue = 0
			return
		}
		q.firstDue = record.Time(run.rank)
		if q.firstDue <= now {
			q.offer(q.pendingSince(q.firstDue, s.remove(run.first(), run.Count)))
		}
	}
}

// A pull never hands out an expired message. The rest are found by a sweep,
// which costs less than an index by deadline would cost every message.
// Leased and failed messages do not expire.

// calmPerMessage spaces the sweeps by the queue's length, so that they take a
// small, fixed share of the broker's time: 10 s apart for a million messages.
const calmPerMessage = 10 * time.Microsecond

func (r *Run) expiredBy(now record.Time) bool { return r.Expires != 0 && r.Expires <= now }

func (q *Queue) noteExpiry(run *Run) { q.nextExpiry = earlier(q.nextExpiry, run.Expires) }

// expiryTime returns when the next sweep should start, or zero.
func (q *Queue) expiryTime() record.Time {
	if q.nextExpiry == 0 {
		return 0
	}
	return max(q.nextExpiry, q.calmUntil)
}

func (q *Queue) startExpiry(now record.Time) {
	if at := q.expiryTime(); at == 0 || at > now || slices.ContainsFunc(q.chores, func(s Sweep) bool { return s.Action == expire }) {
		return
	}
	q.nextExpiry = 0 // the sweep notes each deadline that it passes over
	q.calmUntil = now.Add(time.Duration(q.Unfinished()) * calmPerMessage)
	q.addChore(Sweep{Action: expire, States: States(api.StateScheduled, api.StatePending)})
}
