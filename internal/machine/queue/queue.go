// Package queue decides what becomes of each message in a durable queue.
//
// It has no clock, goroutine or file: every method is given the time, and the
// same calls in the same order give the same state. A queue holds references
// into logs, never messages, and handles them as runs, so that a batch costs about
// as much as one message. A run is neighbours in a partition, or else part of a
// selection: a list of any messages of a commit, which all queues that get them share.
//
// Each message is in exactly one place:
//
//	scheduled ──▶ blocked ──▶ ready ──▶ leases ──▶ completed
//	    ▲                       ▲         │ │ └──▶ failed
//	    │                       └─release─┘ │        │
//	    └──────────── back-off ─────────────┘        └─ retry: ready or blocked
//
// Leases are in memory. The other places are shelves: sorted lists, kept in
// pages of the state store, so that memory does not grow with the backlog.
//
// Nothing here is safe for concurrent use.
package queue

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// ID names a queue's state. It is never used twice.
type ID uint64

// Queue is the state of one queue's messages.
type Queue struct {
	// Config is resolved, and lacks the filters and header conditions. Queues share one copy,
	// which saves each a fifth of its memory, so change it only with [Queue.Configure].
	Config *api.QueueConfig
	// Filters and matchHeaders are only kept here, for the broker to route by.
	Filters      []string
	matchHeaders api.HeaderMatch

	// pace is nil without a rate.
	pace *setting.Pace

	id     ID
	store  *Store
	byLog  *holdOrder // nil while it has few holds
	loaded *loaded    // nil while no page is in memory
	head
}

// head is what a queue keeps outside its shelves.
type head struct {
	changed bool // since it was saved
	paused  bool
	filling bool // history is still being added, and nothing may be pulled
	// hasCopies says that a replay may have put a message in the queue twice.
	hasCopies bool

	nextSeq         Seq
	nextHistorySeq  Seq
	nextDeliverySeq DeliverySeq

	sizes [shelfCount]int64 // messages on each shelf
	bytes int64             // of the unfinished messages
	holds []hold

	arrivals arrivals

	expendables *expendables // nil while it has none
	fairness    *fairness    // nil until it is fair
	emptyAt     int64        // see Allowed
	dead        *deadLetters // the same

	received, completed      int64
	expired, dropped, purged int64
	deadLettered, moved      int64

	leases  leases
	settled []settledRange

	firstDue   record.Time // no scheduled message is due before this
	nextExpiry record.Time // no message's TTL runs out before this
	calmUntil  record.Time // no sweep for expired messages starts before this
	chores     []Sweep
}

// ID returns the queue's id.
func (q *Queue) ID() ID { return q.id }

// Configure changes the settings. The order must stay as it is unless the
// queue has no unfinished messages.
func (q *Queue) Configure(config api.QueueConfig) {
	if q.Config.OnFailure == api.OnFailureBlock && config.OnFailure == api.OnFailureSkip {
		q.addChore(Sweep{Action: unblock, States: States(api.StateFailed)})
	}
	if config.FairBy != q.Config.FairBy && config.FairBy != "" {
		q.changeTenancy()
	}
	q.fairness.uncap()
	q.adopt(config)
	q.touch()
}

// Warm reads a word of each cache line that [Queue.Add] will need, and returns a number of no meaning.
func (q *Queue) Warm() int64 {
	return int64(len(q.Filters)) + int64(q.id) + int64(q.nextSeq) + q.sizes[ready] + q.bytes + q.arrivals.messages + q.received + q.leases.active + int64(q.firstDue) + int64(len(q.chores))
}

// WarmLists follows Warm, and reads what the queue points to.
func (q *Queue) WarmLists() int64 {
	warmth := int64(q.Config.TTL)
	if len(q.holds) > 0 {
		warmth += q.holds[0].all
	}
	if n := len(q.arrivals.encoded); n > 0 {
		warmth += int64(q.arrivals.encoded[n-1])
	}
	return warmth
}

// Paused reports whether pulls are held back by [Queue.SetPaused].
func (q *Queue) Paused() bool { return q.paused }

// SetPaused stops or resumes pulls.
func (q *Queue) SetPaused(paused bool) {
	q.paused = paused
	q.touch()
}

// Bytes is the size of the unfinished messages.
func (q *Queue) Bytes() int64 { return q.bytes }

// Unfinished counts the messages in every state but completed.
func (q *Queue) Unfinished() int64 {
	return q.sizes[scheduled] + q.sizes[blocked] + q.sizes[ready] + q.sizes[failed] + q.leases.active + q.leases.delayed
}

// Counts counts the messages in each state, and those that have left.
func (q *Queue) Counts() api.Counts {
	return api.Counts{
		Scheduled:      q.sizes[scheduled],
		Pending:        q.sizes[ready] + q.sizes[blocked],
		Active:         q.leases.active,
		Delayed:        q.leases.delayed,
		Failed:         q.sizes[failed],
		Completed:      q.sizes[completed],
		Blocked:        q.sizes[blocked],
		Expired:        q.expired,
		Dropped:        q.dropped,
		Purged:         q.purged,
		DeadLettered:   q.deadLettered,
		Moved:          q.moved,
		TotalReceived:  q.received,
		TotalCompleted: q.completed,
	}
}

// Succeed makes an empty queue carry on the counts of one whose backlog is
// about to be discarded, which it counts as purged.
func (q *Queue) Succeed(old *Queue) {
	q.paused = old.paused
	q.received, q.completed, q.deadLettered, q.moved = old.received, old.completed, old.deadLettered, old.moved
	q.expired, q.dropped, q.purged = old.expired, old.dropped, old.purged+old.Unfinished()
	q.touch()
}

// touch notes that the head needs saving.
func (q *Queue) touch() {
	if !q.changed {
		q.changed = true
		q.store.changed = append(q.store.changed, changedHead{q.id, q})
	}
}

// earlier returns the first of two times, where zero stands for never.
func earlier(a, b record.Time) record.Time {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}
