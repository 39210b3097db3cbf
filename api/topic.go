package api

import (
	"context"
	"time"
)

// Topic is a created topic: a partitioned log that can be read again.
//
// It may gain methods: implement it only by embedding it.
type Topic interface {
	Name() string
	Info(ctx context.Context) (TopicInfo, error)
	// Alter is like [Queue.Alter]. Partitions can only grow, which moves keys:
	// a key's new messages may be read before its old ones.
	Alter(ctx context.Context, change func(*TopicConfig) error) error
	// Publish publishes a message to the topic itself. The key may be nil.
	Publish(ctx context.Context, key, value []byte) (PublishResult, error)
	// Read reads one partition, in order.
	Read(ctx context.Context, options ReadOptions) (ReadPage, error)
	// Get returns a key's latest message in a compacted topic, whichever partition
	// has it. It fails with [ErrNotFound] if there is none, or that is a tombstone.
	Get(ctx context.Context, key []byte) (Record, error)
}

// TopicConfig holds a created topic's settings. A zero field means the
// broker's default.
type TopicConfig struct {
	Partitions int // 3
	// Retention (7 days) and RetentionBytes (no limit) say how long, and how
	// much of each partition, can be read. Either may be [None].
	Retention      time.Duration
	RetentionBytes int64
	// KeyLevel places a message without a key by that level of its topic,
	// counted from 1, and makes that level its key.
	KeyLevel    int
	Compression Compression
	// Cleanup says how old messages go: by retention, by compaction, or by both.
	Cleanup Cleanup
	// DeleteRetention (24 hours) is how long a tombstone can be read once
	// compaction has removed its key's older messages. It may be [None].
	DeleteRetention time.Duration
	// Compaction removes a replaced message once that is ten seconds old, or
	// MinCompactionLag if that is more, or MaxCompactionLag if that is less.
	MinCompactionLag, MaxCompactionLag time.Duration
	// MaxMessageBytes (no limit) bounds a message's key, value and headers together.
	// For a Kafka producer it bounds each batch, as that is sent.
	MaxMessageBytes int64
	// KafkaConfigs has those of Kafka's topic configs that have no field here,
	// as in "message.timestamp.type=LogAppendTime segment.ms=600000".
	KafkaConfigs string
}

// Cleanup is how a topic's old messages go.
type Cleanup string

// The policies. Compaction keeps the newest message of each key, at its offset. A
// tombstone, which is a message with a nil value, deletes its key.
const (
	CleanupDelete        Cleanup = "delete"
	CleanupCompact       Cleanup = "compact"
	CleanupCompactDelete Cleanup = "compact,delete"
)

// Compacts reports whether only the newest message of each key is kept.
func (c Cleanup) Compacts() bool { return c == CleanupCompact || c == CleanupCompactDelete }

// Deletes reports whether retention applies.
func (c Cleanup) Deletes() bool { return c != CleanupCompact }

// Compression is how a topic's new messages are stored.
type Compression string

// The codecs.
const (
	CompressionNone   Compression = "none"
	CompressionLZ4    Compression = "lz4"
	CompressionZstd   Compression = "zstd"
	CompressionSnappy Compression = "snappy"
	CompressionGzip   Compression = "gzip"
)

// TopicInfo describes a created topic.
type TopicInfo struct {
	Name string
	// Config has every default filled in.
	Config     TopicConfig
	Partitions []PartitionInfo
}

// PartitionInfo describes what can be read of one partition.
type PartitionInfo struct {
	OffsetRange
	// Messages counts them. It is less than the range after compaction, or if a repair has skipped offsets.
	Messages int64
	// Bytes is its size as stored.
	Bytes int64
}

// OffsetRange runs from Earliest up to, but without, Latest: the next offset.
type OffsetRange struct {
	Earliest, Latest int64
}

// DeleteTopicOptions says how to delete a topic. A wide namespace refuses IfEmpty and AtMost, with [ErrInvalid].
type DeleteTopicOptions struct {
	// Force purges the topic's messages from the queues that still need them.
	Force bool
	// IfEmpty refuses, with [ErrNotEmpty], while the topic has messages to read.
	IfEmpty bool
	// AtMost, unless nil, refuses likewise while it has more than so many. They are counted just
	// before the deletion, so a publish that is being committed at that moment may go with them.
	AtMost *int64
}

// Offsets that stand for the ends of a partition.
const (
	Latest   = -1
	Earliest = -2
)

// ReadOptions says where and what to read.
type ReadOptions struct {
	Partition int
	// Offset is the first to read, or [Earliest] or [Latest].
	Offset int64
	// Since, unless zero, starts instead at the first message whose Timestamp is that or later.
	Since time.Time
	// Limit is the most messages to return, up to [MaxPull]; 0 means 100.
	Limit int
	// Wait is how long to wait for the first one.
	Wait time.Duration
	// Filters, MatchHeaders and the selector Where, if set, skip the messages that do not match.
	Filters      []string
	Syntax       Syntax
	MatchHeaders HeaderMatch
	Where        string
	// Extras asks for the page's Extras. The network client's packed pages have none.
	Extras bool
}

// ReadPage is a stretch of a partition.
type ReadPage struct {
	Messages []Record
	// Extras has those of each message, if they were asked for.
	Extras []Extras
	// NextOffset is where to go on. It passes skipped messages too.
	NextOffset int64
}
