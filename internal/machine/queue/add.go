package queue

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Range is the messages of a run from First to before End.
type Range struct{ First, End int32 }

// Add takes in a run that is due at that time, and returns the messages that the overflow
// policy has left out. Under [api.OverflowReject] there are none: ask [Queue.Fits] first.
func (q *Queue) Add(now record.Time, run Run, due record.Time) (dropped []Range) {
	run.seq = q.nextSeq
	q.nextSeq += Seq(run.Count)
	return q.admit(now, run, due)
}

// AddAgain is like Add, for a run that the queue may have already.
func (q *Queue) AddAgain(now record.Time, run Run, due record.Time) (dropped []Range) {
	dropped = q.Add(now, q.pendingSince(now, run), due)
	q.hasCopies = !q.Empty()
	return dropped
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
func (q *Queue) AddHistory(now record.Time, run Run, due record.Time) (dropped []Range) {
	run.seq = q.nextHistorySeq
	q.nextHistorySeq += Seq(run.Count)
	return q.admit(now, q.pendingSince(now, run), due)
}

// StopFilling says that the history is complete.
func (q *Queue) StopFilling() {
	q.filling = false
	q.touch()
}

func (q *Queue) admit(now record.Time, run Run, due record.Time) (dropped []Range) {
	q.touch()
	q.received += int64(run.Count)
	run.Tenant, run.Priority = q.stamp(run.Tenant), min(run.Priority, q.topPriority())
	if q.Config.Overflow == api.OverflowReject || run.Expendable || q.Fits(int64(run.Count), int64(run.Bytes)) {
		q.enter(now, run, due)
		return nil
	}
	for count := run.Count; run.Count > 0; {
		if n := q.entering(&run); n > 0 {
			q.enter(now, q.store.cut(&run, n), due)
		}
		if n := q.leftOut(&run); n > 0 && q.sendsOn(&run, droppedLetter) {
			out := q.store.cut(&run, n)
			q.acquire(&out)
			q.addDeadLetters(now, out, droppedLetter)
		} else if n > 0 {
			dropped = append(dropped, Range{count - run.Count, count - run.Count + n})
			q.dropped += int64(n)
			if out := q.store.cut(&run, n); out.selection != 0 {
				q.store.addUses(&out, -1)
			}
		}
	}
	return dropped
}

func (q *Queue) enter(now record.Time, run Run, due record.Time) {
	if ttl := q.Config.TTL; ttl > 0 {
		run.Expires = earlier(run.Expires, max(now, due).Add(ttl))
	}
	q.acquire(&run)
	added := run.Count
	if due > now {
		q.schedule(run, due)
	} else {
		q.arrive(&run)
	}
	q.dropExcess(now, added)
}

// offer makes a run pending, at the place that its arrival gave it.
func (q *Queue) offer(run Run) {
	q.noteExpiry(&run)
	if q.LacksTenant(&run) {
		q.fairness.regrouping, q.fairness.missed, q.fairness.capped = true, true, false
	}
	to := ready
	if run.Key != 0 && !run.inLine && !q.joinLine(&run) {
		to = blocked
	}
	q.shelf(to).insert(q.rankOf(run.Priority), run)
}

func priorityRank(priority uint8) uint64 { return uint64(api.MaxPriority - priority) }
