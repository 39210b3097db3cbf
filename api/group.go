package api

import (
	"context"
	"fmt"
	"time"
)

// Group is a consumer group: its members share the partitions of created
// topics, and it remembers how far each partition has been read.
//
// It may gain methods: implement it only by embedding it.
type Group interface {
	Name() string
	Info(ctx context.Context) (GroupInfo, error)

	// Consume joins, runs handle for each message of its share of the
	// partitions, in each partition's order, and commits behind it. An error
	// or a panic ends Consume, with that message uncommitted. When ctx ends it
	// commits, leaves and returns nil. It reports gaps to [JoinOptions.OnGap].
	Consume(ctx context.Context, options JoinOptions, handle func(context.Context, Record) error) error

	// Join adds a member and starts a new generation, which fences the commits
	// of the others until their next heartbeat or poll.
	Join(ctx context.Context, options JoinOptions) (Membership, error)
	// Heartbeat keeps a member in the group, and tells it its share.
	Heartbeat(ctx context.Context, memberID string) (Membership, error)
	// Poll is a heartbeat that also reads the member's next messages: those
	// after [PollOptions.Position], or else after the commit. It moves nothing,
	// so a poll whose answer is lost can be made again.
	Poll(ctx context.Context, memberID string, options PollOptions) (PollResult, error)
	// Commit stores the next offsets to read. It fails with
	// [ErrStaleGeneration] unless the generation is the current one.
	Commit(ctx context.Context, memberID string, generation int64, offsets Offsets) error
	// Leave hands a member's partitions to the others.
	Leave(ctx context.Context, memberID string) error

	// Offsets returns the committed offsets.
	Offsets(ctx context.Context) (Offsets, error)
	// Reset moves the offsets of a group that has no members, and returns them.
	Reset(ctx context.Context, options ResetOptions) (Offsets, error)
}

// Offsets holds the next offset to read, by topic and partition.
type Offsets map[string]map[int]int64

// JoinOptions describes a new member.
type JoinOptions struct {
	Topics []string
	// Filters, MatchHeaders and the selector Where, if set, skip the messages that
	// do not match. The group commits past those, so give all its members the same.
	Filters      []string
	Syntax       Syntax
	MatchHeaders HeaderMatch
	Where        string
	// ClientID is a label for people.
	ClientID string
	// SessionTimeout is how long the member may be silent (30s).
	SessionTimeout time.Duration
	// FromLatest, if this join creates the group, commits the ends of the
	// topics. Partitions and topics that come later are read from their start.
	FromLatest bool
	// OnGap is for Consume, which calls it before it goes on past a gap. An
	// error ends Consume, with the gap uncommitted. If it is nil, the gap is
	// logged as a warning by the default logger of package slog.
	OnGap func(context.Context, Gap) error
}

// Membership is a member's place in its group.
type Membership struct {
	MemberID   string
	Generation int64
	// Assignment lists the member's partitions by topic.
	Assignment map[string][]int
}

// PollOptions says how much to poll.
type PollOptions struct {
	// Limit is the most messages to return, up to [MaxPull]; 0 means 100.
	Limit int
	// Wait is how long to wait for the first one.
	Wait time.Duration
	// Position is that of the last result, to read on before it is committed.
	// It is ignored in partitions that have changed hands since.
	Position string
}

// PollResult holds a member's next messages.
type PollResult struct {
	Membership
	Messages []Record
	// Next is what to commit once the messages are handled. It passes skipped ones too.
	Next Offsets
	// Position is opaque, and for the next poll's options.
	Position string
	// Gaps come before the messages of their partitions. Next is past them.
	Gaps []Gap
}

// Gap is a stretch of a partition that retention removed before a group read it.
type Gap struct {
	Topic     string
	Partition int
	// From is the first offset that is gone, and To the first after those.
	From, To int64
}

// String describes the gap in a sentence.
func (g Gap) String() string {
	return fmt.Sprintf("retention removed offsets %d to %d of partition %d of topic %q before the group read them", g.From, g.To-1, g.Partition, g.Topic)
}

// ResetOptions says where to move a group's offsets.
type ResetOptions struct {
	// Topics are those to reset; by default, all that the group has read.
	Topics []string
	// To is [Earliest] or [Latest], unless Since is set.
	To    int64
	Since time.Time
	// Offsets, in place of all the above, moves just these partitions, each to an offset within its range.
	Offsets Offsets
	// DryRun only tells where they would go, and so works while the group has members.
	DryRun bool
}

// GroupInfo describes a group.
type GroupInfo struct {
	Name       string
	Generation int64
	Members    []MemberInfo
	Partitions []GroupPartition
	// Missed counts all the messages that retention has removed before the
	// group committed them. It never falls.
	Missed int64
}

// MemberInfo describes a member of a group.
type MemberInfo struct {
	MemberID   string
	ClientID   string
	Assignment map[string][]int
}

// GroupPartition tells how far a group has read one partition.
type GroupPartition struct {
	Topic     string
	Partition int
	// Committed is -1 if there is no commit.
	Committed int64
	// Next is where the group goes on reading, with or without a commit.
	Next   int64
	Latest int64
	// Lag counts the messages that can be read and are not committed.
	Lag int64
	// Gap counts those that retention has removed, and that no commit has passed yet.
	Gap int64
	// MemberID is that of the member who has the partition, if any.
	MemberID string
	// Unreachable reports a partition of a wide namespace whose shard does not
	// answer. Latest, Lag and Gap then go by what was last heard of it.
	Unreachable bool
}
