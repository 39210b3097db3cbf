package fanlog

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/work"
)

type (
	// Broker is one namespace of a broker, embedded or remote.
	Broker = api.Broker
	// Page selects part of a list that is sorted by name.
	Page = api.Page
	// Limits bound what a broker accepts.
	Limits = api.Limits
	// Error is a refusal by the broker.
	Error = api.Error
)

// Messages.
type (
	// Message is a message to publish.
	Message = api.Message
	// Record is a message as the broker hands it out.
	Record = api.Record
	// Envelope is what matters of a message to MQTT subscribers alone.
	Envelope = api.Envelope
	// PublishResult tells what became of one published message.
	PublishResult = api.PublishResult
	// Header is a named piece of text or bytes that travels with a message.
	Header = api.Header
	// Headers keep their order, and may repeat a key.
	Headers = api.Headers
	// ID names a stored message.
	ID = api.ID
)

// Live subscriptions and filters.
type (
	// Subscription receives live messages, in each publisher's order.
	Subscription = api.Subscription
	// SubscribeConfig says what a subscription receives.
	SubscribeConfig = api.SubscribeConfig
	// Syntax says which characters of a filter are wildcards.
	Syntax = api.Syntax
	// HeaderMatch is a condition on a message: each header named here must have one
	// of the values listed for it.
	HeaderMatch = api.HeaderMatch
)

// The state of a broker.
type (
	// Status sums up a namespace, as far as the caller may see it.
	Status = api.Status
	// ServerStatus spans all namespaces.
	ServerStatus = api.ServerStatus
	// Usage is how much a queue or a topic holds.
	Usage = api.Usage
	// Concern is something that a person should look at.
	Concern = api.Concern
	// ConcernKind is a stable name for what is wrong.
	ConcernKind = api.ConcernKind
)

// The kinds of concern, the most pressing first.
const (
	ConcernDamage      = api.ConcernDamage
	ConcernDisk        = api.ConcernDisk
	ConcernFull        = api.ConcernFull
	ConcernUnreachable = api.ConcernUnreachable
	ConcernAbandoned   = api.ConcernAbandoned
	ConcernMissed      = api.ConcernMissed
	ConcernRefused     = api.ConcernRefused
	ConcernFailed      = api.ConcernFailed
	ConcernOverdue     = api.ConcernOverdue
	ConcernPaused      = api.ConcernPaused
	ConcernUnconsumed  = api.ConcernUnconsumed
	ConcernDown        = api.ConcernDown
	ConcernStuck       = api.ConcernStuck
	ConcernBehind      = api.ConcernBehind
)

// Queues and their settings.
type (
	// Queue is a durable mailbox that tracks the state of each of its messages.
	Queue = api.Queue
	// QueueConfig holds a queue's settings.
	QueueConfig = api.QueueConfig
	// QueueInfo describes a queue.
	QueueInfo = api.QueueInfo
	// SliceLoad is what one shard of a wide namespace holds of a queue.
	SliceLoad = api.SliceLoad
	// DeleteQueueOptions says how to delete a queue.
	DeleteQueueOptions = api.DeleteQueueOptions
	// Counts counts a queue's messages.
	Counts = api.Counts
	// Backoff is the wait before a message's next attempt.
	Backoff = api.Backoff
	// Push has the broker POST each message of a queue to a URL.
	Push = api.Push
	// PushStatus tells how a queue's endpoint has answered.
	PushStatus = api.PushStatus
	// PushAnswer is the outcome of one request.
	PushAnswer = api.PushAnswer
	// EndpointState says whether a push's endpoint can be reached.
	EndpointState = api.EndpointState
	// TenantOptions asks for a page of a fair queue's tenants.
	TenantOptions = api.TenantOptions
	// TenantPage is some of a fair queue's tenants.
	TenantPage = api.TenantPage
	// Tenant counts one tenant's unfinished messages.
	Tenant = api.Tenant
	// Kind tells an ordinary queue from a topic endpoint.
	Kind = api.Kind
	// Access says how consumers share a queue.
	Access = api.Access
	// Order says which messages may be out at the same time.
	Order = api.Order
	// OnFailure says what a failed message does to its key, under [OrderKey].
	OnFailure = api.OnFailure
	// Overflow says what a full queue does with a new message.
	Overflow = api.Overflow
	// DeadLetter says where a queue sends the messages that it gives up on.
	DeadLetter = api.DeadLetter
	// DeadReason is why a queue gives up on a message.
	DeadReason = api.DeadReason
	// MoveOptions selects messages to move to another queue.
	MoveOptions = api.MoveOptions
)

// Schedules.
type (
	// Schedules are a namespace's. Each publishes its message at set times.
	Schedules = api.Schedules
	// ScheduleConfig holds a schedule's settings.
	ScheduleConfig = api.ScheduleConfig
	// ScheduleInfo describes a schedule.
	ScheduleInfo = api.ScheduleInfo
	// Missed says what a schedule does about the times that passed while it could not publish.
	Missed = api.Missed
)

// What a schedule does about missed times, and the headers that its message gains.
const (
	MissedOnce         = api.MissedOnce
	MissedAll          = api.MissedAll
	MissedSkip         = api.MissedSkip
	HeaderSchedule     = api.HeaderSchedule
	HeaderScheduleTime = api.HeaderScheduleTime
)

// Taking messages from a queue.
type (
	// Handler processes one message of a queue.
	Handler = api.Handler
	// ConsumeOption changes how [api.Queue.Consume] runs.
	ConsumeOption = api.ConsumeOption
	// ConsumeConfig is what the options of [api.Queue.Consume] set.
	ConsumeConfig = api.ConsumeConfig
	// PullOptions says what to pull.
	PullOptions = api.PullOptions
	// PullBuffer is memory that one pull after another can use.
	PullBuffer = api.PullBuffer
	// Delivery is a leased message.
	Delivery = api.Delivery
	// Receipt settles one delivery of a message.
	Receipt = api.Receipt
	// Failure says why an attempt failed, and what to do next.
	Failure = api.Failure
)

// Looking into a queue, and mending it.
type (
	// State is where a message stands in one queue.
	State = api.State
	// BrowseOptions selects messages to look at.
	BrowseOptions = api.BrowseOptions
	// BrowsePage is one page of a queue's messages.
	BrowsePage = api.BrowsePage
	// Progress is how far a long move, retry or purge has come.
	Progress = api.Progress
	// Extras is what is stored of a message beyond its Record.
	Extras = api.Extras
	// RetainedOptions selects retained messages to list.
	RetainedOptions = api.RetainedOptions
	// RetainedPage is one page of retained messages.
	RetainedPage = api.RetainedPage
	// DeleteRetainedOptions selects retained messages to delete.
	DeleteRetainedOptions = api.DeleteRetainedOptions
	// QueuedMessage is a message with its standing in one queue.
	QueuedMessage = api.QueuedMessage
	// Standing is what one queue knows of a message.
	Standing = api.Standing
	// Event is one change of a message's state.
	Event = api.Event
	// RetryOptions selects failed messages.
	RetryOptions = api.RetryOptions
	// PurgeOptions selects messages to remove.
	PurgeOptions = api.PurgeOptions
	// ReplayOptions is a span of the broker's time.
	ReplayOptions = api.ReplayOptions
	// WhyQuery names a message by its ID, or as the newest with a Topic and a Key.
	WhyQuery = api.WhyQuery
	// Explanation answers a [WhyQuery].
	Explanation = api.Explanation
	// Verdict says what one queue made of a message.
	Verdict = api.Verdict
)

// Created topics and their logs.
type (
	// Topic is a created topic: a partitioned log that can be read again.
	Topic = api.Topic
	// TopicConfig holds a created topic's settings.
	TopicConfig = api.TopicConfig
	// TopicInfo describes a created topic.
	TopicInfo = api.TopicInfo
	// PartitionInfo describes what can be read of one partition.
	PartitionInfo = api.PartitionInfo
	// OffsetRange runs from Earliest up to, but without, Latest: the next offset.
	OffsetRange = api.OffsetRange
	// Compression is how a topic's new messages are stored.
	Compression = api.Compression
	// Cleanup is how a topic's old messages go.
	Cleanup = api.Cleanup
	// ReadOptions says where and what to read.
	ReadOptions = api.ReadOptions
	// ReadPage is a stretch of a partition.
	ReadPage = api.ReadPage
	// DeleteTopicOptions says how to delete a topic.
	DeleteTopicOptions = api.DeleteTopicOptions
)

// Consumer groups.
type (
	// Group is a consumer group: its members share the partitions of created topics,
	// and it remembers how far each partition has been read.
	Group = api.Group
	// GroupInfo describes a group.
	GroupInfo = api.GroupInfo
	// GroupPartition tells how far a group has read one partition.
	GroupPartition = api.GroupPartition
	// MemberInfo describes a member of a group.
	MemberInfo = api.MemberInfo
	// JoinOptions describes a new member.
	JoinOptions = api.JoinOptions
	// Membership is a member's place in its group.
	Membership = api.Membership
	// PollOptions says how much a poll may take, and how long it may wait.
	PollOptions = api.PollOptions
	// PollResult holds a member's next messages.
	PollResult = api.PollResult
	// Gap is a stretch of a partition that retention removed before a group read it.
	Gap = api.Gap
	// Offsets holds the next offset to read, by topic and partition.
	Offsets = api.Offsets
	// ResetOptions says where to move a group's offsets.
	ResetOptions = api.ResetOptions
)

// Exchanges and bindings.
type (
	// Exchanges are a namespace's exchanges and bindings, as RabbitMQ has them.
	Exchanges = api.Exchanges
	// Exchange describes one.
	Exchange = api.Exchange
	// ExchangeConfig holds an exchange's settings.
	ExchangeConfig = api.ExchangeConfig
	// ExchangeType says what a binding is compared with.
	ExchangeType = api.ExchangeType
	// Binding leads from an exchange to a queue, or to another exchange.
	Binding = api.Binding
	// Arguments are what a headers exchange matches.
	Arguments = api.Arguments
	// DeleteExchangeOptions says how to delete an exchange.
	DeleteExchangeOptions = api.DeleteExchangeOptions
	// Quotas bound what a namespace, or each user of a role, may take of a broker.
	Quotas = api.Quotas
	// QuotaStatus is a namespace's quotas, and how much of them is used.
	QuotaStatus = api.QuotaStatus
	// QuotaUsage is what counts towards a namespace's quotas.
	QuotaUsage = api.QuotaUsage
	// ExchangeRights says which exchanges a role may use.
	ExchangeRights = api.ExchangeRights
)

// The types of exchange, and the exchanges whose names have a meaning.
const (
	ExchangeDirect  = api.ExchangeDirect
	ExchangeFanout  = api.ExchangeFanout
	ExchangeTopic   = api.ExchangeTopic
	ExchangeHeaders = api.ExchangeHeaders
	TopicExchange   = api.TopicExchange
	DefaultExchange = api.DefaultExchange
)

// The schema registry.
type (
	// Schemas is a registry of schemas.
	Schemas = api.Schemas
	// Schema is one version of a subject's schema.
	Schema = api.Schema
	// SchemaSource is a schema of any type.
	SchemaSource = api.SchemaSource
	// SchemaType is the language of a schema.
	SchemaType = api.SchemaType
	// SchemaReference lets a schema use a version of another.
	SchemaReference = api.SchemaReference
	// SchemaConfig holds a subject's settings.
	SchemaConfig = api.SchemaConfig
	// Compatibility is what a new version must have in common with the latest.
	Compatibility = api.Compatibility
)

const (
	// DefaultNamespace is the one that [Open] returns.
	DefaultNamespace = api.DefaultNamespace
	// SystemNamespace holds the audit trail.
	SystemNamespace = api.SystemNamespace
	// AuditTopic is the trail's topic there.
	AuditTopic = api.AuditTopic
	// None is "no limit" or "none at all" in a setting whose zero means the default.
	None = api.None
	// MaxPriority is the highest priority of a message.
	MaxPriority = api.MaxPriority
	// MaxPull is the most messages that one call may pull, read or browse.
	MaxPull = api.MaxPull
	// DefaultRequestTimeout is how long a request waits if its context has no deadline.
	DefaultRequestTimeout = api.DefaultRequestTimeout
)

// The ends of a partition.
const (
	Earliest = api.Earliest
	Latest   = api.Latest
)

// The syntaxes of filters.
const (
	SyntaxAuto   = api.SyntaxAuto
	SyntaxSMF    = api.SyntaxSMF
	SyntaxMQTT   = api.SyntaxMQTT
	SyntaxPrefix = api.SyntaxPrefix
	SyntaxExact  = api.SyntaxExact
)

// The states of a message in a queue.
const (
	StateScheduled = api.StateScheduled
	StatePending   = api.StatePending
	StateActive    = api.StateActive
	StateDelayed   = api.StateDelayed
	StateFailed    = api.StateFailed
	StateCompleted = api.StateCompleted
)

// The choices among a queue's settings.
const (
	KindQueue          = api.KindQueue
	KindEndpoint       = api.KindEndpoint
	KindClassic        = api.KindClassic
	AccessShared       = api.AccessShared
	AccessExclusive    = api.AccessExclusive
	OrderNone          = api.OrderNone
	OrderKey           = api.OrderKey
	OnFailureBlock     = api.OnFailureBlock
	OnFailureSkip      = api.OnFailureSkip
	OverflowReject     = api.OverflowReject
	OverflowDropOldest = api.OverflowDropOldest
	OverflowDropNewest = api.OverflowDropNewest
)

// Why a message is a dead letter, and the headers that it gains.
const (
	DeadFailed         = api.DeadFailed
	DeadExpired        = api.DeadExpired
	DeadDropped        = api.DeadDropped
	HeaderDeadQueue    = api.HeaderDeadQueue
	HeaderDeadReason   = api.HeaderDeadReason
	HeaderDeadError    = api.HeaderDeadError
	HeaderDeadAttempts = api.HeaderDeadAttempts
	HeaderDeadTopic    = api.HeaderDeadTopic
)

// Where a wide namespace keeps what one of its shards has refused from another, and the header that says whose it was.
const (
	UndeliveredQueue    = api.UndeliveredQueue
	HeaderUndeliveredTo = api.HeaderUndeliveredTo
)

// The codecs of a topic.
const (
	CompressionNone   = api.CompressionNone
	CompressionLZ4    = api.CompressionLZ4
	CompressionZstd   = api.CompressionZstd
	CompressionSnappy = api.CompressionSnappy
	CompressionGzip   = api.CompressionGzip

	CleanupDelete        = api.CleanupDelete
	CleanupCompact       = api.CleanupCompact
	CleanupCompactDelete = api.CleanupCompactDelete
)

// The modes of compatibility between versions of a schema.
const (
	CompatibilityNone     = api.CompatibilityNone
	CompatibilityBackward = api.CompatibilityBackward
	CompatibilityForward  = api.CompatibilityForward
	CompatibilityFull     = api.CompatibilityFull

	CompatibilityBackwardTransitive = api.CompatibilityBackwardTransitive
	CompatibilityForwardTransitive  = api.CompatibilityForwardTransitive
	CompatibilityFullTransitive     = api.CompatibilityFullTransitive

	SchemaJSON     = api.SchemaJSON
	SchemaAvro     = api.SchemaAvro
	SchemaProtobuf = api.SchemaProtobuf
)

// Users and what they may do.
type (
	// Accounts is who may connect to a broker, what they may do, and who is
	// connected.
	Accounts = api.Accounts
	// Role is a named set of rights.
	Role = api.Role
	// RoleConfig says what a role's users may do.
	RoleConfig = api.RoleConfig
	// Rule divides topics into those that are allowed and those that are not.
	Rule = api.Rule
	// Decision is what a [Rule] says of a topic.
	Decision = api.Decision
	// User describes a user, without its secrets.
	User = api.User
	// UserConfig describes a user to create or change.
	UserConfig = api.UserConfig
	// Token describes a secret that logs in as a user.
	Token = api.Token
	// TokenOptions describes a token to make.
	TokenOptions = api.TokenOptions
	// AuditConfig says how much of the audit trail is kept.
	AuditConfig = api.AuditConfig
	// AuditEvent is an administrative change, or refused logins.
	AuditEvent = api.AuditEvent
	// AuditOptions selects events of the audit trail.
	AuditOptions = api.AuditOptions
	// AuditPage has events, newest first.
	AuditPage = api.AuditPage
	// Connection describes a client that is connected.
	Connection = api.Connection
)

// The decisions of a rule, and the roles whose names have a meaning.
const (
	Allow         = api.Allow
	Deny          = api.Deny
	AdminRole     = api.AdminRole
	AnonymousRole = api.AnonymousRole
)

// Clusters.
type (
	// Cluster is the nodes that keep copies of one broker's data.
	Cluster = api.Cluster
	// ClusterStatus is a cluster as one node sees it.
	ClusterStatus = api.ClusterStatus
	// ClusterMember is one node of a cluster.
	ClusterMember = api.ClusterMember
	// Placement says where a namespace is kept.
	Placement = api.Placement
	// NamespaceInfo describes a namespace.
	NamespaceInfo = api.NamespaceInfo
	// ShardStatus describes one shard.
	ShardStatus = api.ShardStatus
	// ShardMove is a replica on its way from one node to another.
	ShardMove = api.ShardMove
	// RebalanceOptions says how to rebalance.
	RebalanceOptions = api.RebalanceOptions
	// NodeRole is a node's part in its cluster.
	NodeRole = api.NodeRole
)

// The roles of nodes.
const (
	NodeLeader   = api.NodeLeader
	NodeFollower = api.NodeFollower
	NodeLearner  = api.NodeLearner
)

// The kinds of refusal, to be matched with errors.Is.
var (
	ErrInvalid            = api.ErrInvalid
	ErrTooLarge           = api.ErrTooLarge
	ErrNotFound           = api.ErrNotFound
	ErrExists             = api.ErrExists
	ErrConfigMismatch     = api.ErrConfigMismatch
	ErrQueueFull          = api.ErrQueueFull
	ErrNotStored          = api.ErrNotStored
	ErrLeaseLost          = api.ErrLeaseLost
	ErrTopicInUse         = api.ErrTopicInUse
	ErrNotEmpty           = api.ErrNotEmpty
	ErrOffsetOutOfRange   = api.ErrOffsetOutOfRange
	ErrUnknownMember      = api.ErrUnknownMember
	ErrStaleGeneration    = api.ErrStaleGeneration
	ErrGroupActive        = api.ErrGroupActive
	ErrSchemaViolation    = api.ErrSchemaViolation
	ErrIncompatibleSchema = api.ErrIncompatibleSchema
	ErrUnauthenticated    = api.ErrUnauthenticated
	ErrForbidden          = api.ErrForbidden
	ErrTooManyLogins      = api.ErrTooManyLogins
	ErrQuotaExceeded      = api.ErrQuotaExceeded
	ErrRateLimited        = api.ErrRateLimited
	ErrDiskFull           = api.ErrDiskFull
	ErrDamaged            = api.ErrDamaged
	ErrUnavailable        = api.ErrUnavailable
	ErrOutcomeUnknown     = api.ErrOutcomeUnknown
	ErrNoReply            = api.ErrNoReply
	ErrClosed             = api.ErrClosed
)

// The states of a push's endpoint.
const (
	EndpointUntried = api.EndpointUntried
	EndpointUp      = api.EndpointUp
	EndpointDown    = api.EndpointDown
)

// Concurrency is how many of Consume's handlers may run at once (1).
func Concurrency(n int) ConsumeOption { return api.Concurrency(n) }

// Prefetch is how many messages Consume may lease before a handler is free for
// them, or [None]. By default it follows the handlers' speed.
func Prefetch(n int) ConsumeOption { return api.Prefetch(n) }

// ConsumerName is the name, unique in its queue, that a consumer is shown by.
func ConsumerName(name string) ConsumeOption { return api.ConsumerName(name) }

// RetryAfter marks a handler's error so that the next attempt comes after so long.
func RetryAfter(err error, wait time.Duration) error { return api.RetryAfter(err, wait) }

// Timeout is how long one of Consume's handlers may run, before its context ends
// and the attempt fails.
func Timeout(d time.Duration) ConsumeOption { return api.Timeout(d) }

// OnError is told of the faults that a consumer rides out, such as a lost lease.
func OnError(report func(error)) ConsumeOption { return api.OnError(report) }

// Source makes a durable queue a source of a worker: see [api.Source].
func Source(q Queue, options ...ConsumeOption) work.Source[Delivery] {
	return api.Source(q, options...)
}

// JSON is a [Source] whose jobs are the messages' values, decoded into a T. A
// value that will not decode fails its message for good, with the reason.
func JSON[T any](q Queue, options ...ConsumeOption) work.Source[T] {
	return api.JSON[T](q, options...)
}

// Final marks a handler's error as one that no retry can cure.
func Final(err error) error { return api.Final(err) }

// IsFinal reports whether err was marked by [Final].
func IsFinal(err error) bool { return api.IsFinal(err) }

// IsTransient reports whether the call that failed so is worth making again.
func IsTransient(err error) bool { return api.IsTransient(err) }

// ParseID reads the text of a message's id.
func ParseID(text string) (ID, error) { return api.ParseID(text) }

// ParseReceipt reads the text of a receipt.
func ParseReceipt(text string) (Receipt, error) { return api.ParseReceipt(text) }

// Definitions, and their plans.
type (
	// Declarations brings a broker in line with [Definitions] that are kept elsewhere, as in git.
	Declarations = api.Declarations
	// Definitions describe a set-up.
	Definitions = api.Definitions
	// NamespaceDefinition defines a namespace.
	NamespaceDefinition = api.NamespaceDefinition
	// NamespaceConfig holds a namespace's settings.
	NamespaceConfig = api.NamespaceConfig
	// UserDefinition defines a user.
	UserDefinition = api.UserDefinition
	// TopicDefinition defines a created topic.
	TopicDefinition = api.TopicDefinition
	// QueueDefinition defines a queue.
	QueueDefinition = api.QueueDefinition
	// AMQPDeclaration is what a client's declaration of a queue is compared with.
	AMQPDeclaration = api.AMQPDeclaration
	// ExchangeDefinition defines an exchange, and bindings from it.
	ExchangeDefinition = api.ExchangeDefinition
	// ScheduleDefinition defines a schedule.
	ScheduleDefinition = api.ScheduleDefinition
	// SchemaDefinition defines a subject.
	SchemaDefinition = api.SchemaDefinition
	// VersionDefinition defines a version of a subject.
	VersionDefinition = api.VersionDefinition
	// ApplyOptions says how to apply definitions.
	ApplyOptions = api.ApplyOptions
	// ExportOptions says what to export.
	ExportOptions = api.ExportOptions
	// Plan tells, in sentences without secrets, what applying definitions does.
	Plan = api.Plan
	// Loss is what one change would discard.
	Loss = api.Loss
)

// The history of rates.
type (
	// HistoryQuery asks for the history of a Queue or a Group.
	HistoryQuery = api.HistoryQuery
	// History is what a broker remembers of its traffic, in memory, since it began to serve.
	History = api.History
	// HistoryPoint sums up the step that begins at its Time.
	HistoryPoint = api.HistoryPoint
)

type (
	// Measure is what a ranking sorts by.
	Measure = api.Measure
	// QueueRankOptions sorts and searches all the queues of a namespace.
	QueueRankOptions = api.QueueRankOptions
	// QueueRanking is one page of a ranking.
	QueueRanking = api.QueueRanking
	// RankedQueue is a queue with its rates, in messages a second.
	RankedQueue = api.RankedQueue
	// GroupRankOptions is to groups what [QueueRankOptions] is to queues.
	GroupRankOptions = api.GroupRankOptions
	// GroupRanking is to groups what [QueueRanking] is to queues.
	GroupRanking = api.GroupRanking
	// RankedGroup sums up a group.
	RankedGroup = api.RankedGroup
)

// The measures of a ranking.
const (
	ByName    = api.ByName
	ByRate    = api.ByRate
	ByBacklog = api.ByBacklog
	ByAge     = api.ByAge
	ByFailed  = api.ByFailed
	ByLag     = api.ByLag
)

type (
	// ErrorGroup counts the failed messages of a queue whose errors are alike.
	ErrorGroup = api.ErrorGroup
	// ErrorGroups sums up a queue's failed messages.
	ErrorGroups = api.ErrorGroups
)

type (
	// Action is something that a role may or may not do.
	Action = api.Action
	// AccessQuery asks what a role may do, without doing it.
	AccessQuery = api.AccessQuery
	// AccessCheck is one question.
	AccessCheck = api.AccessCheck
	// AccessReport answers an [AccessQuery].
	AccessReport = api.AccessReport
	// AccessResult is what the broker would answer.
	AccessResult = api.AccessResult
)

// The actions of an [AccessCheck].
const (
	ActionEnter           = api.ActionEnter
	ActionPublish         = api.ActionPublish
	ActionSubscribe       = api.ActionSubscribe
	ActionConsume         = api.ActionConsume
	ActionManageQueue     = api.ActionManageQueue
	ActionUseGroup        = api.ActionUseGroup
	ActionReadTopic       = api.ActionReadTopic
	ActionCreateTopic     = api.ActionCreateTopic
	ActionManageTopic     = api.ActionManageTopic
	ActionDeclareExchange = api.ActionDeclareExchange
	ActionPublishExchange = api.ActionPublishExchange
	ActionBindExchange    = api.ActionBindExchange
	ActionMonitor         = api.ActionMonitor
	ActionAdminister      = api.ActionAdminister
)

// MaxRanked is the most queues or groups on one page of a ranking.
const MaxRanked = api.MaxRanked
