package queue

import "github.com/fanlog/fanlog/internal/storage/record"

// complete finishes a run, and keeps it to be looked at until newer ones push
// it out.
func (q *Queue) complete(now record.Time, run Run) {
	q.finish(&run, false)
	q.completed += int64(run.Count)
	if q.Config.KeepCompleted <= 0 {
		q.forget(&run)
		return
	}
	q.note(&run, stateCompleted, now, "")
	run.Key, run.Expires, run.Expendable, run.since = 0, 0, false, 0
	q.shelf(completed).insert(uint64(q.completed), run)
	q.trimCompleted()
}

func (q *Queue) excessCompleted() int64 {
	return q.sizes[completed] - int64(max(q.Config.KeepCompleted, 0))
}

func (q *Queue) trimCompleted() {
	s := q.shelf(completed)
	for step := q.store.newStep(); q.excessCompleted() > 0 && step.next(); {
		oldest := s.front()
		run := s.remove(oldest.first(), int32(min(q.excessCompleted(), int64(oldest.Count))))
		q.forget(&run)
	}
}
