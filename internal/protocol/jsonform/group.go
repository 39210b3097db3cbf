package jsonform

import (
	"slices"

	"github.com/fanlog/fanlog/api"
)

// JoinOptions is the shape of [api.JoinOptions].
type JoinOptions struct {
	Topics         []string    `json:"topics"`
	Filters        []string    `json:"filters,omitempty" doc:"Skips the messages that none of these patterns matches."`
	Filter         string      `json:"filter,omitempty" doc:"One more of filters."`
	Syntax         api.Syntax  `json:"syntax,omitempty"`
	MatchHeaders   HeaderMatch `json:"match_headers,omitempty"`
	Where          string      `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
	ClientID       string      `json:"client_id,omitempty"`
	SessionTimeout Duration    `json:"session_timeout,omitempty" doc:"How long the member may be silent (30s)."`
	FromLatest     bool        `json:"from_latest,omitempty" doc:"If this join creates the group, it starts at the ends of the topics."`
}

// API returns the options.
func (o JoinOptions) API() (api.JoinOptions, error) {
	if o.Filter != "" {
		o.Filters = append(slices.Clip(o.Filters), o.Filter)
	}
	type fields JoinOptions // which converts field by field
	return API[api.JoinOptions](fields(o))
}

// Member names the member that sends a heartbeat, or leaves.
type Member struct {
	MemberID   string `json:"member_id" missing:"pass the one that join answered with"`
	Generation int64  `json:"generation,omitempty" doc:"Not checked here: the answer has the current one."`
}

// Membership is the shape of [api.Membership].
type Membership struct {
	MemberID   string           `json:"member_id"`
	Generation int64            `json:"generation"`
	Assignment map[string][]int `json:"assignment"`
}

// PollOptions is the shape of [api.PollOptions].
type PollOptions struct {
	Limit    int      `json:"limit,omitempty"`
	Wait     Duration `json:"wait,omitempty"`
	Position string   `json:"position,omitempty" doc:"That of the last answer, to read on before it is committed. Without it, a poll resumes from the commit."`
}

// PollQuery is a poll as an HTTP query has it.
type PollQuery struct {
	MemberID string `json:"member_id" required:"true" missing:"pass the one that join answered with"`
	PollOptions
}

// PollResult is the shape of [api.PollResult].
type PollResult struct {
	Membership
	Messages []Record    `json:"messages"`
	Next     api.Offsets `json:"next_offsets" doc:"What to commit once the messages are handled."`
	Position string      `json:"position" doc:"Opaque, and for the next poll."`
	Gaps     []Gap       `json:"gaps,omitempty" doc:"What retention removed before the group read it."`
}

// Gap is the shape of [api.Gap].
type Gap struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	From      int64  `json:"from" doc:"The first offset that is gone."`
	To        int64  `json:"to" doc:"The first offset after those."`
}

// Commit asks to store a group's offsets.
type Commit struct {
	MemberID   string      `json:"member_id" missing:"pass the one that join answered with"`
	Generation int64       `json:"generation"`
	Offsets    api.Offsets `json:"offsets" doc:"The next offset to read, by topic and partition." missing:"pass the next_offsets of a poll"`
}

// Offsets is the shape of [api.Offsets].
type Offsets struct {
	Offsets api.Offsets `json:"offsets" doc:"The next offset to read, by topic and partition."`
}

// ResetOptions is the shape of [api.ResetOptions].
type ResetOptions struct {
	Topics  []string    `json:"topics,omitempty" doc:"By default, all that the group has read."`
	To      Offset      `json:"to,omitempty" doc:"earliest or latest."`
	Since   Moment      `json:"since,omitzero"`
	Offsets api.Offsets `json:"offsets,omitempty" doc:"In place of the others: the next offset to read, for just these partitions."`
	DryRun  bool        `json:"dry_run,omitempty" doc:"Only tells where they would go, also while the group has members."`
}

// Check refuses options that name no place to go, or two.
func (o ResetOptions) Check() error {
	if len(o.Offsets) == 0 && (o.To == 0) == o.Since.IsZero() {
		return api.ErrInvalid.Withf(`give either to, as "earliest" or "latest", or since`)
	}
	return nil
}

// GroupInfo is the shape of [api.GroupInfo].
type GroupInfo struct {
	Name       string           `json:"name"`
	Generation int64            `json:"generation"`
	Lag        int64            `json:"lag" doc:"The sum over the partitions."`
	Missed     int64            `json:"missed" doc:"All the messages that retention has removed before the group committed them."`
	Members    []MemberInfo     `json:"members"`
	Partitions []GroupPartition `json:"partitions"`
}

func (i *GroupInfo) derive() {
	for _, p := range i.Partitions {
		i.Lag += p.Lag
	}
}

// MemberInfo is the shape of [api.MemberInfo].
type MemberInfo struct {
	MemberID   string           `json:"member_id"`
	ClientID   string           `json:"client_id"`
	Assignment map[string][]int `json:"assignment"`
}

// GroupPartition is the shape of [api.GroupPartition].
type GroupPartition struct {
	Topic       string `json:"topic"`
	Partition   int    `json:"partition"`
	Committed   *int64 `json:"committed,omitempty" doc:"Absent if there is no commit."`
	Next        int64  `json:"next" doc:"Where the group goes on reading, with or without a commit."`
	Latest      int64  `json:"latest"`
	Lag         int64  `json:"lag"`
	Gap         int64  `json:"gap" doc:"Messages that retention has removed, and that no commit has passed yet."`
	MemberID    string `json:"member_id,omitempty"`
	Unreachable bool   `json:"unreachable,omitempty" doc:"Its shard does not answer, so latest, lag and gap go by what was last heard of it."`
}
