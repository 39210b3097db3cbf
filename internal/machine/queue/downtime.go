package queue

import (
	"time"

	"github.com/fanlog/fanlog/internal/storage/record"
)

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
