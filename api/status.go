package api

import "time"

// Status sums up a namespace, as far as the caller may see it. It is gathered
// while the broker goes on, so its figures are not all of one instant.
type Status struct {
	Namespace string
	// Time is the broker's. Two statuses give the rates between them.
	Time time.Time

	Queues, Consumers int
	// Counts and PinnedBytes are sums over the queues, so a message counts once
	// for each queue that holds it.
	Counts      Counts
	PinnedBytes int64

	// Attention has the 20 most pressing concerns, and Concerns counts them all.
	Attention []Concern
	Concerns  int
	// LargestQueues are the ten that pin the most bytes, and LargestTopics the
	// ten created topics whose logs are largest.
	LargestQueues, LargestTopics []Usage

	// Quotas is nil unless the namespace has any, and UserQuotas unless the caller's role has.
	Quotas, UserQuotas *QuotaStatus

	// Server is nil unless the caller is an admin or a monitor.
	Server *ServerStatus
}

// Usage is how much a queue or a topic holds.
type Usage struct {
	Name            string
	Messages, Bytes int64
}

// Concern is something that a person should look at.
type Concern struct {
	Kind ConcernKind
	// Queue, Group and Schedule are all empty if the concern is about the disk.
	Queue, Group, Schedule string
	// Messages counts those that are affected.
	Messages int64
	// Detail says in a sentence what is wrong and what to do.
	Detail string
}

// ConcernKind is a stable name for what is wrong.
type ConcernKind string

// The kinds of concern, the most pressing first.
const (
	ConcernUnreachable ConcernKind = "unreachable" // a shard of a wide namespace does not answer, and is left out of the figures
	ConcernDamage      ConcernKind = "damage"      // stored messages are damaged, and not mended
	ConcernDisk        ConcernKind = "disk"        // less than four times the reserve is free
	ConcernFull        ConcernKind = "full"        // a queue that rejects is at nine tenths of a limit
	ConcernAbandoned   ConcernKind = "abandoned"   // an MQTT session or share fills while its clients stay away
	ConcernMissed      ConcernKind = "missed"      // retention has passed a group's commit
	ConcernRefused     ConcernKind = "refused"     // a schedule's message is being refused
	ConcernFailed      ConcernKind = "failed"      // messages are out of attempts
	ConcernDown        ConcernKind = "down"        // a push's endpoint cannot be reached
	ConcernStuck       ConcernKind = "stuck"       // messages have been active for ten leases
	ConcernOverdue     ConcernKind = "overdue"     // leases have run out
	ConcernPaused      ConcernKind = "paused"      // messages wait in a paused queue
	ConcernUnconsumed  ConcernKind = "unconsumed"  // messages wait, and there is no consumer
	ConcernBehind      ConcernKind = "behind"      // in spite of consumers, a message has waited five minutes
)

// ServerStatus spans all shards of the node that serves the namespace.
type ServerStatus struct {
	Started time.Time
	// Memory reports that nothing is on disk. StateBytes, FreeBytes and MinFreeBytes are then 0.
	Memory bool
	// LogBytes and JournalBytes are the room that messages take. Publishes are
	// refused while FreeBytes is below MinFreeBytes.
	LogBytes, JournalBytes, FreeBytes, MinFreeBytes int64
	// StateBytes is the size of state.db, which has settings, queues' state and retained messages.
	StateBytes int64
	// BufferedBytes is the memory that clients make the broker hold, and BufferedLimitBytes its limit.
	BufferedBytes, BufferedLimitBytes int64
	// Published counts the messages accepted since the start, and
	// SubscriberDrops those that live subscriptions had no room for.
	Published, SubscriberDrops int64
	Connections                int
}
