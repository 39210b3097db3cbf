package queue

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Failure is an [api.Failure] whose error has been through [ClipNote].
type Failure = api.Failure

// atOnce, as a failure's RetryAfter, skips the back-off.
const atOnce = api.None

// failAttempt schedules a run's next attempt, or fails it if it has none left.
func (q *Queue) failAttempt(now record.Time, run Run, f Failure) {
	if limit := q.Config.MaxAttempts; f.Final || (limit > 0 && int(run.Attempts) >= limit) {
		q.note(&run, stateFailed, now, f.Error)
		if q.Config.OnFailure == api.OnFailureSkip {
			q.leaveLine(&run, false)
		}
		run.Expires = 0 // it stays until somebody has looked at it
		q.shelf(failed).insert(0, run)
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
