package machine

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

// Effects is what an entry has done, for the machine's owner to act on. None of it is durable.
type Effects struct {
	// Results has one for each operation.
	Results []Result
	// Touched are the queues that may have messages to offer, or a new time to wake.
	Touched []Queue
	// Uses are in order.
	Uses []Use
	// Started reports a [StartOp], and Renewed a [RenewLeasesOp]. Either touches every queue.
	Started, Renewed bool
	// Appended are the created topics that have gained messages.
	Appended []Topic
	// Reshaped are those that have gained partitions or been deleted, and Dropped those whose logs have gone.
	Reshaped, Dropped []Topic
	// Evicted are the groups that were reset or deleted, whose members must join again.
	Evicted []Group
	// Expired are the queues that nobody has asked to have deleted.
	Expired []Deletion
	// PastRetention and ExpiredRetained count the messages that have aged out.
	PastRetention, ExpiredRetained int64
	// Posted are the slices for which the outbox has gained letters.
	Posted []int
	// Rescheduled reports that a schedule has changed.
	Rescheduled bool
	// Control reports a change of the control state, once the placement map is used.
	Control bool
	// Digest asks each replica to take one after this entry.
	Digest bool
}

func (e *Effects) reset(ops int) {
	clear(e.Touched)
	clear(e.Uses)
	clear(e.Appended)
	results := slices.Grow(e.Results[:0], ops)[:ops]
	clear(results)
	*e = Effects{Results: results, Touched: e.Touched[:0], Uses: e.Uses[:0], Appended: e.Appended[:0]}
}

// Result is an operation's refusal, or else whichever of the other fields its comment names.
type Result struct {
	Err error
	// More reports that the operation has taken one step, and is to be proposed again.
	More bool
	// Published is set by every operation that has published messages.
	Published *Published
	// Recorded is the event of an [AuditedOp].
	Recorded  *Published
	Pulled    *Pulled
	Connected *Connected
	Queue     Queue
	Topic     Topic
	Sweep     *queue.Sweep
	Schema    *api.Schema
	Versions  []int
	// Unheeded is why the definition of an [AcceptOp] has changed nothing, which only a lost past explains.
	Unheeded error
	// Number is a count of messages, or a producer's id.
	Number int64
}

// Use is something that a consumer or an operator has done with a queue.
type Use struct {
	Queue    Queue
	Kind     UseKind
	Consumer string
	// Lease is the one that the queue had before it was Reconfigured.
	Lease time.Duration
}

// UseKind says what that was.
type UseKind int

// The kinds of use.
const (
	Settled UseKind = iota
	SettledByID
	Left
	Disconnected
	Reconfigured
)

func (e *Effects) use(q *queueState, kind UseKind, consumer string) {
	e.Uses = append(e.Uses, Use{Queue{q}, kind, consumer, q.Config.Lease})
}

// Deletion is a queue that the broker has deleted by itself.
type Deletion struct {
	Namespace, Queue, Cause string
	Traits                  Traits
	Unfinished              int64
}
