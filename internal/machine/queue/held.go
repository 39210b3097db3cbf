package queue

import (
	"math"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// A held delivery has a lease that never runs out, since its consumer's connection shows that it is alive.

// heldDeadline is later than any other, and postponing leaves it as it is.
const heldDeadline record.Time = math.MaxInt64 / 2

// Terms are those of a pull.
type Terms struct {
	Held bool
	// AsOf, unless zero, is when the consumer was ready for the messages. One that has expired since is still its.
	AsOf record.Time
}

// ConsumerLeft is the failure of the deliveries that a consumer has when it goes.
var ConsumerLeft = Failure{Error: "the consumer left", RetryAfter: atOnce}

// Requeued is that of those which it gives back. They wait for the queue's back-off.
var Requeued = Failure{Error: "the consumer requeued it"}

// ReturnHeld takes back all held deliveries, with that attempt spent.
func (q *Queue) ReturnHeld(now record.Time) {
	for i := range q.leases.list {
		if l := &q.leases.list[i]; l.state != stateNone && l.deadline == heldDeadline {
			q.failAttempt(now, q.closeLease(l), ConsumerLeft)
			q.touch()
		}
	}
	q.leases.tidy()
}
