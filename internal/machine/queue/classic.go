package queue

import (
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A classic queue behaves as RabbitMQ's. Its limits leave out what consumers have, it discards what
// it gives up on, and it knows priorities only as far as it is told to.

func (q *Queue) isClassic() bool { return q.Config.Kind == api.KindClassic }

// leaseLoad returns what the leases count for, towards the limits.
func (q *Queue) leaseLoad() Load {
	if q.isClassic() {
		return Load{}
	}
	return Load{q.leases.active + q.leases.delayed, q.leases.bytes}
}

// topPriority is what any higher one counts as.
func (q *Queue) topPriority() uint8 {
	if q.isClassic() {
		return uint8(q.Config.MaxPriority)
	}
	return api.MaxPriority
}

// hasWidePriorities reports more than the usual ranks have room for.
func (q *Queue) hasWidePriorities() bool { return q.Config.MaxPriority > api.MaxPriority }

func (q *Queue) rankOf(priority uint8) uint64 {
	if q.hasWidePriorities() {
		return uint64(math.MaxUint8 - priority)
	}
	return priorityRank(priority)
}

// reject ends the attempts of a run that a consumer will not take.
func (q *Queue) reject(now record.Time, run Run) {
	if q.discards() {
		q.drop(run)
	} else {
		q.failAttempt(now, run, Failure{Error: Rejected, Final: true})
	}
}

// Rejected is the error of such a run.
const Rejected = "the consumer rejected it"

// discards reports whether the queue keeps no message that is rejected, or out of attempts.
func (q *Queue) discards() bool { return q.isClassic() && !q.Config.DeadLetter.Takes(api.DeadFailed) }

// drop discards a run that has been taken from its place, and counts it.
func (q *Queue) drop(run Run) {
	q.finish(&run, false)
	q.forget(&run)
	q.dropped += int64(run.Count)
}
