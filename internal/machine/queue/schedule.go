package queue

import "github.com/fanlog/fanlog/internal/storage/record"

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
