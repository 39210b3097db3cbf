package api

import (
	"context"
	"time"
)

// Queue is a durable mailbox that tracks the state of each of its messages.
//
// The methods that take receipts settle all that they can. If any receipt is
// no longer its message's newest, they fail with an [ErrLeaseLost] that lists
// those. Repeating a call that succeeded is harmless.
//
// It may gain methods: implement it only by embedding it.
type Queue interface {
	Name() string
	Info(ctx context.Context) (QueueInfo, error)
	// Alter lets change edit the current settings, and stores the result. The
	// backlog is kept. If another call gets in between, change is run again.
	Alter(ctx context.Context, change func(*QueueConfig) error) error
	// AddFilter and RemoveFilter change one filter, which cannot be an
	// exclusion. They suit a queue that has many. A repeat changes nothing.
	AddFilter(ctx context.Context, filter string) error
	RemoveFilter(ctx context.Context, filter string) error
	// Pause makes pulls come back empty, until Resume. Messages still arrive.
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error

	// Consume runs handle for each message, renewing leases meanwhile. A nil
	// result completes the message; an error or a panic fails the attempt.
	// When ctx ends it lets running handlers finish, settles them, releases
	// what it had not started, and returns nil. A handler that then fails with
	// the error of ctx, or because a signal has ended its child process, has its
	// message released too.
	Consume(ctx context.Context, handle Handler, options ...ConsumeOption) error

	// Pull leases the next messages, or none if the wait runs out.
	Pull(ctx context.Context, options PullOptions) ([]Delivery, error)
	// Complete finishes messages.
	Complete(ctx context.Context, receipts ...Receipt) error
	// CompleteAndPublish finishes messages and publishes their results in one
	// step, or does nothing. A repeat publishes nothing and returns no results.
	// A result with no trace context gets that of the messages, if they share one.
	CompleteAndPublish(ctx context.Context, receipts []Receipt, messages []Message) ([]PublishResult, error)
	// Fail ends an attempt. The message is scheduled for its next, or failed.
	Fail(ctx context.Context, failure Failure, receipts ...Receipt) error
	// Release puts messages back at their old place, at no cost in attempts.
	Release(ctx context.Context, receipts ...Receipt) error
	// Extend makes leases last from now for so long; 0 means the queue's lease.
	Extend(ctx context.Context, lease time.Duration, receipts ...Receipt) error
	// Leave says that a consumer has gone. The messages that it still has go
	// back to their old place, with that attempt spent, and an exclusive queue
	// passes to the next consumer.
	Leave(ctx context.Context, consumer string) error

	// Browse lists messages without changing them.
	Browse(ctx context.Context, options BrowseOptions) (BrowsePage, error)
	// Tenants lists those of a fair queue, with their backlogs.
	Tenants(ctx context.Context, options TenantOptions) (TenantPage, error)
	// ErrorGroups counts the failed messages by their errors.
	ErrorGroups(ctx context.Context) (ErrorGroups, error)
	// Retry makes failed messages pending at their old place, with their
	// attempts reset, and counts them. Like Purge and Replay it works in
	// steps, so after an error the count tells how far it got.
	Retry(ctx context.Context, options RetryOptions) (int64, error)
	// Purge removes messages, and counts them.
	Purge(ctx context.Context, options PurgeOptions) (int64, error)
	// Move sends messages to another queue, where they start anew with new ids, and
	// counts them. Each is in exactly one of the two queues at every moment. It
	// stops with [ErrQueueFull] once the other has no room.
	Move(ctx context.Context, options MoveOptions) (int64, error)
	// Replay adds what created topics have stored in a span of time and the
	// queue's filters match, after what is already waiting, and counts it.
	Replay(ctx context.Context, options ReplayOptions) (int64, error)
}

// State is where a message stands in one queue.
type State string

// The states of a message.
const (
	StateScheduled State = "scheduled" // not yet due, or backing off
	StatePending   State = "pending"   // waiting for a consumer
	StateActive    State = "active"    // leased
	StateDelayed   State = "delayed"   // its lease has run out, but not its grace
	StateFailed    State = "failed"    // out of attempts
	StateCompleted State = "completed"
)

// QueueInfo describes a queue.
type QueueInfo struct {
	Name string
	// Config has every default filled in.
	Config QueueConfig
	Paused bool
	// Consumers counts those that are waiting, or were heard within a lease.
	Consumers int
	// PinnedBytes is the size of the unfinished messages.
	PinnedBytes int64
	// OldestPendingAge counts from when the message was due: at its publish, after
	// its delay or back-off, or at its retry or replay.
	OldestPendingAge time.Duration
	Counts           Counts
	// PushStatus is nil unless the queue pushes.
	PushStatus *PushStatus
	// Slices is nil unless the namespace is wide, and then has one for each shard.
	Slices []SliceLoad
}

// SliceLoad is what one shard of a wide namespace holds of a queue, and counts towards its share of the limits.
type SliceLoad struct {
	Unfinished, PinnedBytes int64
}

// Counts counts a queue's messages.
type Counts struct {
	// The messages now in each state. Completed stops at KeepCompleted.
	Scheduled, Pending, Active, Delayed, Failed, Completed int64
	// Blocked is the part of Pending that waits behind its key.
	Blocked int64
	// The messages that have ever left unprocessed: by TTL, by the overflow
	// policy, and by a purge or an endpoint's change of filter.
	Expired, Dropped, Purged int64
	// The messages that have ever been sent on: as dead letters, which may also
	// count as expired or dropped, and by a move.
	DeadLettered, Moved int64
	// The messages that have ever arrived, and ever been completed.
	TotalReceived, TotalCompleted int64
}

// Add adds another queue's counts.
func (c *Counts) Add(other Counts) {
	c.Scheduled += other.Scheduled
	c.Pending += other.Pending
	c.Active += other.Active
	c.Delayed += other.Delayed
	c.Failed += other.Failed
	c.Completed += other.Completed
	c.Blocked += other.Blocked
	c.Expired += other.Expired
	c.Dropped += other.Dropped
	c.Purged += other.Purged
	c.DeadLettered += other.DeadLettered
	c.Moved += other.Moved
	c.TotalReceived += other.TotalReceived
	c.TotalCompleted += other.TotalCompleted
}

// Unfinished counts the messages in every state but completed.
func (c Counts) Unfinished() int64 { return c.Scheduled + c.Pending + c.Active + c.Delayed + c.Failed }

// DeleteQueueOptions says how to delete a queue. A wide namespace refuses both conditions, with [ErrInvalid].
type DeleteQueueOptions struct {
	// IfEmpty refuses, with [ErrNotEmpty], while the queue has unfinished messages.
	IfEmpty bool
	// AtMost, unless nil, refuses likewise while it has more than so many.
	AtMost *int64
}

// PullOptions says what to pull.
type PullOptions struct {
	// Limit is the most messages to take, up to [MaxPull]; 0 means 1.
	Limit int
	// Wait is how long to wait for the first one.
	Wait time.Duration
	// Consumer names the caller. Pulls without a name count as one consumer.
	Consumer string
	// Streaming ties the consumer to a client's connection: if that breaks,
	// it leaves, as by [Queue.Leave].
	Streaming bool
	// Filter sets an endpoint's filter first, if it differs.
	Filter string
	// Buffer, unless nil, is memory to use again in place of new. The deliveries,
	// and their keys and values, are then valid only until the buffer's next pull.
	Buffer *PullBuffer
}

// PullBuffer spares a busy consumer the garbage of its pulls. Its zero value is
// ready. It serves one pull at a time, and keeps the size of the largest.
type PullBuffer struct {
	// Deliveries and Bytes are for implementations of [Queue] to overwrite and grow.
	Deliveries []Delivery
	Bytes      []byte
}

// MaxPull is the most messages that one call may pull, read or browse.
const MaxPull = 10_000

// Delivery is a leased message.
type Delivery struct {
	Record
	Receipt Receipt
	// Attempt counts from 1.
	Attempt        int
	LeaseExpiresAt time.Time
}

// Failure says why an attempt failed, and what to do next.
type Failure struct {
	// Error is kept with the message, up to its first 4 KiB.
	Error string
	// Final fails the message whatever attempts it has left.
	Final bool
	// RetryAfter replaces the queue's back-off.
	RetryAfter time.Duration
}

// RetryOptions selects failed messages. It needs IDs, All, ErrorContains, ErrorGroup or Where.
type RetryOptions struct {
	IDs []ID
	All bool
	// ErrorContains narrows the choice to messages whose error has this text.
	ErrorContains string
	// ErrorGroup narrows it to the failed messages of one [ErrorGroup].
	ErrorGroup string
	// Where narrows it to those that meet a selector.
	Where string
	// DryRun only counts.
	DryRun bool
	// Progress, unless nil, makes the call one step of a long search.
	Progress *Progress
}

// PurgeOptions selects messages to remove. It needs IDs, All, ErrorGroup or Where.
type PurgeOptions struct {
	IDs []ID
	All bool
	// State narrows the choice. Without it, IDs are looked for in every
	// state, and other messages in every state but completed.
	State State
	// Where narrows it to those that meet a selector.
	Where string
	// ErrorGroup narrows it to the failed messages of one [ErrorGroup].
	ErrorGroup string
	// AtMost, unless nil, refuses with [ErrNotEmpty] if the call would remove more than so many. It counts
	// them first. Should more come into the choice while it works, it stops short of the bound, with that error.
	AtMost *int64
	// DryRun only counts.
	DryRun bool
	// Progress, unless nil, makes the call one step of a long search.
	Progress *Progress
}

// ReplayOptions is a span of messages' timestamps, without Until itself.
type ReplayOptions struct {
	Since time.Time
	// Until is not included; if zero, it is now.
	Until time.Time
}

// Handler processes one message of a queue. Its context ends if the lease is
// lost, but not because Consume is told to stop.
type Handler func(ctx context.Context, d Delivery) error

// ConsumeOption changes how [Queue.Consume] runs.
type ConsumeOption func(*ConsumeConfig)

// ConsumeConfig is what the options of [Queue.Consume] set.
type ConsumeConfig struct {
	Concurrency int
	Prefetch    int
	Timeout     time.Duration
	Consumer    string
	OnError     func(error)
}

// Concurrency is how many handlers may run at once (1).
func Concurrency(n int) ConsumeOption { return func(c *ConsumeConfig) { c.Concurrency = n } }

// Prefetch is how many messages may be leased before a handler is free for
// them, or [None]. By default it follows the handlers' speed, so that slow ones
// keep nothing from other consumers.
func Prefetch(n int) ConsumeOption { return func(c *ConsumeConfig) { c.Prefetch = n } }

// Timeout is how long a handler may run. Then its context ends and the attempt fails, even
// if the handler goes on. By default there is no limit, and the lease is renewed for ever.
func Timeout(d time.Duration) ConsumeOption { return func(c *ConsumeConfig) { c.Timeout = d } }

// ConsumerName is the name that the queue shows for this consumer. It must be
// unique among the queue's consumers, as the default is.
func ConsumerName(name string) ConsumeOption { return func(c *ConsumeConfig) { c.Consumer = name } }

// OnError is told of the faults that Consume rides out, such as a lost lease
// or a broken connection.
func OnError(report func(error)) ConsumeOption { return func(c *ConsumeConfig) { c.OnError = report } }
