package queue

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Add takes in a run that is due at that time, and returns how many of its
// first messages the overflow policy let in. Under [api.OverflowReject] that is
// all of them: ask [Queue.Fits] first.
func (q *Queue) Add(now record.Time, run Run, due record.Time) int {
	run.seq = q.nextSeq
	q.nextSeq += Seq(run.Count)
	return q.admit(now, run, due)
}

// AddAgain is like Add, for a run that the queue may have already.
func (q *Queue) AddAgain(now record.Time, run Run, due record.Time) int {
	added := q.Add(now, q.pendingSince(now, run), due)
	q.hasCopies = !q.Empty()
	return added
}

// historySeqs are set aside for the history of a queue that starts with some.
const historySeqs = 1 << 48

// StartFilling makes a new queue wait for its history: live messages arrive as
// usual, but none can be pulled until [Queue.StopFilling].
func (q *Queue) StartFilling() {
	q.filling, q.nextSeq = true, historySeqs
	q.touch()
}

// AddHistory is like Add, but puts the run before all live messages.
func (q *Queue) AddHistory(now record.Time, run Run, due record.Time) int {
	run.seq = q.nextHistorySeq
	q.nextHistorySeq += Seq(run.Count)
	return q.admit(now, q.pendingSince(now, run), due)
}

// StopFilling says that the history is complete.
func (q *Queue) StopFilling() {
	q.filling = false
	q.touch()
}

func (q *Queue) admit(now record.Time, run Run, due record.Time) int {
	q.touch()
	q.received += int64(run.Count)
	if n := q.makeRoom(&run); n < run.Count {
		q.dropped += int64(run.Count - n)
		if n == 0 {
			return 0
		}
		run = run.cut(n)
	}
	if ttl := q.Config.TTL; ttl > 0 {
		run.Expires = earlier(run.Expires, max(now, due).Add(ttl))
	}
	q.acquire(&run)
	if due > now {
		q.schedule(run, due)
	} else {
		q.offer(run)
	}
	q.dropExcess()
	return int(run.Count)
}

// offer makes a run pending, at the place that its arrival gave it.
func (q *Queue) offer(run Run) {
	q.noteExpiry(&run)
	to := ready
	if run.Key != 0 && !run.inLine && !q.joinLine(&run) {
		to = blocked
	}
	q.shelf(to).insert(priorityRank(run.Priority), run)
}

func priorityRank(priority uint8) uint64 { return uint64(api.MaxPriority - priority) }
