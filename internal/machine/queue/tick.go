package queue

import (
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// rightAway is a time that has always passed.
const rightAway record.Time = 1

// NextTick returns when [Queue.Tick] next has work to do, or zero for never.
func (q *Queue) NextTick() record.Time {
	if len(q.chores) > 0 || q.excessCompleted() > 0 || q.overflowing() {
		return rightAway
	}
	return earlier(earlier(q.leases.deadline, q.firstDue), q.expiryTime())
}

// Tick does a step of all that the passing of time calls for.
func (q *Queue) Tick(now record.Time) {
	q.touch()
	q.expireLeases(now)
	q.offerDue(now)
	q.startExpiry(now)
	q.trimCompleted()
	q.dropExcess()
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
