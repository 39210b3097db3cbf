// Package api holds what the embedded broker and the network client have in
// common: messages, settings, errors and the [Broker] interface. Package fanlog
// re-exports all of it, so only programs that use the client alone import it.
//
// # Guarantees
//
// A call that changes durable state returns once the change is on disk. If it
// fails with [ErrOutcomeUnknown], the change may have been made; with any other
// error it was not, unless the method says otherwise. That includes a context
// that ends while the change is being written: the error then matches both.
//
// The broker keeps no byte slice that it is given. The slices of a [Record]
// that it hands out are shared with other readers and must not be changed.
//
// Every interface here is safe for concurrent use. Later versions may add methods
// to interfaces and fields to structs. So implement an interface only by embedding
// it, and name the fields in a struct's literal.
package api

import (
	"context"
	"time"
)

// DefaultNamespace always exists, and is the one used unless another is named.
const DefaultNamespace = "default"

// DefaultRequestTimeout is how long [Broker.Request] waits if its context has no deadline.
const DefaultRequestTimeout = 10 * time.Second

// Broker is one namespace of a broker, embedded or remote.
//
// It may gain methods: implement it only by embedding it.
type Broker interface {
	// Publish hands a message to every log, queue and subscription that wants it.
	Publish(ctx context.Context, m Message) (PublishResult, error)
	// PublishBatch publishes all of the messages, in order, or none.
	PublishBatch(ctx context.Context, messages []Message) ([]PublishResult, error)
	// Request publishes a message with a ReplyTo that only this call can read, and returns the first
	// reply. It waits until the deadline of ctx, or else for [DefaultRequestTimeout], and then fails
	// with [ErrNoReply]; the message may still be handled. If nothing wants it, it fails so at once.
	Request(ctx context.Context, m Message) (Record, error)
	// Subscribe receives what is published from now until the subscription is
	// closed. The context covers this call only.
	Subscribe(ctx context.Context, config SubscribeConfig) (Subscription, error)

	// Retained lists the last message of each topic that was published with [Message.Retain].
	Retained(ctx context.Context, options RetainedOptions) (RetainedPage, error)
	// DeleteRetained removes retained messages, and counts them. It publishes nothing. It
	// works in steps, so after an error the count tells how far it got.
	DeleteRetained(ctx context.Context, options DeleteRetainedOptions) (int64, error)

	// CreateQueue makes a queue, or fails with [ErrExists].
	CreateQueue(ctx context.Context, name string, config QueueConfig) (Queue, error)
	// EnsureQueue makes a queue unless it exists. It never changes one: a setting
	// that is given, and differs, is an [ErrConfigMismatch]. Zero fields are not compared.
	EnsureQueue(ctx context.Context, name string, config QueueConfig) (Queue, error)
	// Queue opens an existing queue, or fails with [ErrNotFound].
	Queue(ctx context.Context, name string) (Queue, error)
	// Queues describes a page of the queues, sorted by name.
	Queues(ctx context.Context, page Page) ([]QueueInfo, error)
	// RankQueues sorts and searches all the queues, and describes a page of them with their rates.
	RankQueues(ctx context.Context, options QueueRankOptions) (QueueRanking, error)
	// QueuesWithFilter names the queues that have exactly that filter, in the
	// order in which they got it. Exclusions are not looked at.
	QueuesWithFilter(ctx context.Context, filter string) ([]string, error)
	// DeleteQueue removes a queue and its backlog.
	DeleteQueue(ctx context.Context, name string, options DeleteQueueOptions) error

	// CreateTopic gives name, and every topic under it, a partitioned log from
	// now on, or fails with [ErrExists].
	CreateTopic(ctx context.Context, name string, config TopicConfig) (Topic, error)
	// EnsureTopic is to CreateTopic what EnsureQueue is to CreateQueue.
	EnsureTopic(ctx context.Context, name string, config TopicConfig) (Topic, error)
	// Topic opens a created topic, or fails with [ErrNotFound].
	Topic(ctx context.Context, name string) (Topic, error)
	// Topics names a page of the created topics, sorted.
	Topics(ctx context.Context, page Page) ([]string, error)
	// DeleteTopic removes a created topic, its log and the offsets committed
	// on it. It fails with [ErrTopicInUse] while queues need its messages.
	DeleteTopic(ctx context.Context, name string, options DeleteTopicOptions) error

	// Group returns a consumer group, which appears on its first use.
	Group(name string) Group
	// Groups names a page of the consumer groups, sorted.
	Groups(ctx context.Context, page Page) ([]string, error)
	// RankGroups sorts and searches all the groups, and sums up a page of them.
	RankGroups(ctx context.Context, options GroupRankOptions) (GroupRanking, error)
	// DeleteGroup removes a group that has no members, and its offsets.
	DeleteGroup(ctx context.Context, name string) error

	// Exchanges returns the namespace's exchanges and bindings.
	Exchanges() Exchanges

	// Schedules returns the namespace's schedules.
	Schedules() Schedules
	// Schemas returns the namespace's schema registry.
	Schemas() Schemas
	// Why tells where a message went, and why not elsewhere.
	Why(ctx context.Context, query WhyQuery) (Explanation, error)
	// Status sums up the backlog and the disk, and tells what needs attention.
	Status(ctx context.Context) (Status, error)
	// History returns up to a day of rates, backlog and lag.
	History(ctx context.Context, query HistoryQuery) (History, error)

	// Quotas returns the namespace's, and how much of them is used.
	Quotas(ctx context.Context) (QuotaStatus, error)
	// SetQuotas replaces them all, and is for admins. What is already past one stays.
	SetQuotas(ctx context.Context, quotas Quotas) error

	// Namespace returns another namespace of the same broker, which appears on
	// its first write. Closing it does nothing.
	Namespace(name string) Broker
	// Namespaces names all of the broker's namespaces, sorted.
	Namespaces(ctx context.Context) ([]string, error)
	// CreateNamespace makes one, or fails with [ErrExists]. Only so does it get a shard of its own.
	// The default namespace can be given one while it is empty.
	CreateNamespace(ctx context.Context, name string, where Placement) error
	// NamespaceInfo tells where a namespace is kept, or fails with [ErrNotFound].
	NamespaceInfo(ctx context.Context, name string) (NamespaceInfo, error)
	// DeleteNamespace removes a namespace and all that is in it. A large one is
	// emptied in steps, so after an error a part of it may be gone.
	DeleteNamespace(ctx context.Context, name string) error

	// Accounts returns the broker's users, roles and connections.
	Accounts() Accounts
	// Declarations applies and exports the definitions of the whole broker.
	Declarations() Declarations
	// Cluster returns the nodes that the broker runs on.
	Cluster() Cluster

	// Close stops the embedded broker, or ends the connection to a remote one.
	// It is safe twice; other calls then fail with [ErrClosed].
	Close() error
}

// Page selects part of a list that is sorted by name. A page shorter than its
// limit is the last.
type Page struct {
	Prefix string // only names that start with this
	After  string // the last name of the page before
	Limit  int    // 0 means all
}

// None stands for "no limit" or "none at all" in the settings whose zero value
// means "the default".
const None = -1

// Limits bound what a broker accepts. A zero field means the default. Going
// past one is an [ErrTooLarge] that names it.
type Limits struct {
	ValueBytes   int // 16 MiB, of a message's value, and of its key
	RequestBytes int // 64 MiB, or a sixteenth of MemoryBytes if that is less, of one call
	TopicBytes   int // 4,096, of a topic or a filter
	TopicLevels  int // 128
	HeaderBytes  int // 64 KiB, of all of a message's headers
	Partitions   int // 1,024, of a topic
	Filters      int // 10,000, of a queue or a subscription
	Namespaces   int // 1,000
	NameBytes    int // 200, of a name, a sender's label or a dedup id

	// MemoryBytes is the memory that the broker may count on, from which the sizes of its
	// caches and the defaults of other limits follow. By default it is the machine's, or
	// its container's limit. It is at least 128 MiB.
	MemoryBytes int64
	// Connections (50,000, or one for each 32 KiB of MemoryBytes if that is less) are those
	// of all doors together. One more is closed at once.
	Connections int
	// BufferedBytes (a quarter of MemoryBytes, up to 1 GiB) bounds what all clients make the
	// broker hold: requests, what is built for them, answers on their way out, and
	// subscriptions. It must be at least four times RequestBytes. Near it, answers are
	// shorter and stalled clients are cut off. Past it, calls get an [ErrUnavailable], and live
	// messages are dropped. What an embedded call returns is its caller's, and is not counted.
	BufferedBytes int64
}
