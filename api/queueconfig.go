package api

import "time"

// QueueConfig holds a queue's settings. A zero field means the broker's default.
type QueueConfig struct {
	// Filters are the topic patterns that the queue attracts. With none, it
	// gets only what is sent to it by name.
	Filters      []string
	Syntax       Syntax
	MatchHeaders HeaderMatch
	// ExcludeFrom leaves out the messages that have this From.
	ExcludeFrom string
	// Where is a selector that narrows what the filters attract, such as
	// "region = 'eu' AND amount > 100". It cannot read $value.
	Where string

	Kind   Kind
	Access Access
	// Order can change only while the queue has no unfinished messages.
	Order     Order
	OnFailure OnFailure

	// Lease is how long a pulled message stays active before it is delayed (30s).
	Lease time.Duration
	// Grace is how long a delayed message can still be settled before the
	// attempt counts as failed (30s). It may be [None].
	Grace time.Duration
	// MaxAttempts is how often a message is tried before it stays failed (5).
	// It may be [None], for no limit.
	MaxAttempts int
	Backoff     Backoff
	// MaxActive caps the active messages; by default there is no cap.
	MaxActive int
	// Rate caps the deliveries over all consumers, as in "100/s", "20/m" or "5/h".
	Rate string
	// Burst is how many of them may go at once after a lull (a second's worth, at least 1).
	Burst int
	// FairBy says what makes a message's tenant: "key", "header:NAME", or "level:N" of its
	// topic, from 1. Within a priority, tenants then take turns.
	FairBy string
	// MaxActiveEach caps the active messages of each tenant; by default there is no cap.
	MaxActiveEach int
	// Push, if it has a URL, makes the broker the queue's consumer.
	Push Push

	// MaxMessages (no limit) and MaxBytes (10 GiB, or [None]) bound the
	// unfinished messages. Bytes are those of keys, values and headers.
	MaxMessages int64
	MaxBytes    int64
	Overflow    Overflow
	// TTL is how long, once due, each message that arrives may wait.
	TTL time.Duration
	// ExpiresAfter deletes the queue once it has had no consumer for so long.
	ExpiresAfter time.Duration
	// MaxPriority, up to 255, is the highest that a queue of [KindClassic] tells apart; by default it has none.
	MaxPriority int
	// KeepCompleted is how many completed messages stay to be looked at
	// (1000). It may be [None].
	KeepCompleted int
	// DeadLetter sends on the messages that fail, expire or are dropped.
	DeadLetter DeadLetter

	// Since starts a new queue with the created topics' messages whose timestamps
	// are from that time on. It counts at creation only, and is not
	// reported afterwards.
	Since time.Time
}

// Backoff is the wait before a message's next attempt. It doubles each time.
type Backoff struct {
	Initial time.Duration // 1s; [None] retries at once
	Max     time.Duration // 5m
}

// Kind tells an ordinary queue from a topic endpoint, and from one of RabbitMQ's.
type Kind string

// The kinds of queue.
const (
	KindQueue Kind = "queue"
	// KindEndpoint has one filter, and discards its backlog when that changes.
	// It cannot be published to by name.
	KindEndpoint Kind = "endpoint"
	// KindClassic behaves as RabbitMQ's queues do, and is what AMQP clients declare. By default it retries at
	// once and for ever. Its limits count only the messages that no consumer has, it discards those that it
	// gives up on unless it has a DeadLetter, and it knows priorities only up to MaxPriority.
	KindClassic Kind = "classic"
)

// Access says how consumers share a queue.
type Access string

// The kinds of access.
const (
	// AccessShared serves waiting consumers in turn.
	AccessShared Access = "shared"
	// AccessExclusive gives all to the first consumer, until it leaves or is
	// silent for a lease.
	AccessExclusive Access = "exclusive"
)

// Order says which messages may be out at the same time.
type Order string

// The kinds of order.
const (
	OrderNone Order = "none"
	// OrderKey hands out one message of a key at a time, in publish order.
	OrderKey Order = "key"
)

// OnFailure says what a failed message does to its key, under [OrderKey].
type OnFailure string

// What a failed message does to its key.
const (
	// OnFailureBlock holds the key until the message is retried or purged.
	OnFailureBlock OnFailure = "block"
	// OnFailureSkip lets the key's next message go.
	OnFailureSkip OnFailure = "skip"
)

// Overflow says what a full queue does with a new message.
type Overflow string

// The overflow policies.
const (
	// OverflowReject refuses the whole publish, with [ErrQueueFull].
	OverflowReject Overflow = "reject"
	// OverflowDropOldest drops the oldest messages that are not out with a consumer.
	OverflowDropOldest Overflow = "drop_oldest"
	// OverflowDropNewest drops the new message.
	OverflowDropNewest Overflow = "drop_newest"
)
