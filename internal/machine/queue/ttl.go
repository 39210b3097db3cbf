package queue

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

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
