package queue

import (
	"math"
	"time"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// A rate is a token bucket, kept as one number: the time at which it was empty, in nanoseconds.

const noLimit = math.MaxInt64

// Allowed returns how many deliveries the queue's rate has room for.
func (q *Queue) Allowed(now record.Time) int64 {
	pace := q.pace
	if pace == nil {
		return noLimit
	}
	return max(0, min(pace.Burst, (nanoseconds(now)-q.emptyAt)/int64(pace.Interval)))
}

// NextAllowed returns when a queue with a rate has room for one delivery.
func (q *Queue) NextAllowed() record.Time {
	return record.TimeOf(time.Unix(0, q.emptyAt).Add(q.pace.Interval + time.Microsecond - 1))
}

// spendRate takes deliveries out of the bucket.
func (q *Queue) spendRate(now record.Time, deliveries int64) {
	if pace := q.pace; pace != nil {
		full := nanoseconds(now) - pace.Burst*int64(pace.Interval)
		q.emptyAt = max(q.emptyAt, full) + deliveries*int64(pace.Interval)
	}
}

func nanoseconds(t record.Time) int64 { return int64(t) * int64(time.Microsecond) }
