package jsonform

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// JoinOptions is the shape of [api.JoinOptions].
type JoinOptions struct {
	Topics         []string `json:"topics"`
	ClientID       string   `json:"client_id,omitempty"`
	SessionTimeout Duration `json:"session_timeout,omitempty" doc:"How long the member may be silent (30s)."`
	FromLatest     bool     `json:"from_latest,omitempty" doc:"If this join creates the group, it starts at the ends of the topics."`
}

// FromJoinOptions returns the shape of o.
func FromJoinOptions(o api.JoinOptions) JoinOptions {
	return JoinOptions{o.Topics, o.ClientID, Duration(o.SessionTimeout), o.FromLatest}
}

// API returns the options.
func (o JoinOptions) API() api.JoinOptions {
	return api.JoinOptions{
		Topics: o.Topics, ClientID: o.ClientID, SessionTimeout: time.Duration(o.SessionTimeout), FromLatest: o.FromLatest,
	}
}

// Member names the member that sends a heartbeat, or leaves.
type Member struct {
	MemberID   string `json:"member_id"`
	Generation int64  `json:"generation,omitempty" doc:"Not checked here: the answer has the current one."`
}

// Membership is the shape of [api.Membership].
type Membership struct {
	MemberID   string           `json:"member_id"`
	Generation int64            `json:"generation"`
	Assignment map[string][]int `json:"assignment"`
}

// FromMembership returns the shape of m.
func FromMembership(m api.Membership) Membership {
	return Membership{m.MemberID, m.Generation, fromAssignment(m.Assignment)}
}

// API returns the membership.
func (m Membership) API() api.Membership { return api.Membership(m) }

func fromAssignment(assignment map[string][]int) map[string][]int {
	out := make(map[string][]int, len(assignment))
	for topic, partitions := range assignment {
		out[topic] = List(partitions)
	}
	return out
}

// PollOptions is the shape of [api.PollOptions].
type PollOptions struct {
	Limit    int      `json:"limit,omitempty"`
	Wait     Duration `json:"wait,omitempty"`
	Position string   `json:"position,omitempty" doc:"That of the last answer, to read on before it is committed. Without it, a poll resumes from the commit."`
}

// FromPollOptions returns the shape of o.
func FromPollOptions(o api.PollOptions) PollOptions {
	return PollOptions{o.Limit, Duration(o.Wait), o.Position}
}

// API returns the options.
func (o PollOptions) API() api.PollOptions {
	return api.PollOptions{Limit: o.Limit, Wait: time.Duration(o.Wait), Position: o.Position}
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

// FromPollResult returns the shape of r.
func FromPollResult(r api.PollResult) PollResult {
	gaps := each(r.Gaps, func(g api.Gap) Gap { return Gap(g) })
	return PollResult{FromMembership(r.Membership), each(r.Messages, FromRecord), FromOffsets(r.Next).Offsets, r.Position, gaps}
}

// API returns the result.
func (r PollResult) API() api.PollResult {
	result := api.PollResult{Membership: r.Membership.API(), Messages: each(r.Messages, Record.API), Next: r.Next, Position: r.Position}
	for _, gap := range r.Gaps {
		result.Gaps = append(result.Gaps, api.Gap(gap))
	}
	return result
}

// Commit asks to store a group's offsets.
type Commit struct {
	MemberID   string      `json:"member_id"`
	Generation int64       `json:"generation"`
	Offsets    api.Offsets `json:"offsets" doc:"The next offset to read, by topic and partition."`
}

// Offsets is the shape of [api.Offsets].
type Offsets struct {
	Offsets api.Offsets `json:"offsets" doc:"The next offset to read, by topic and partition."`
}

// FromOffsets returns the shape of o.
func FromOffsets(o api.Offsets) Offsets {
	if o == nil {
		o = api.Offsets{}
	}
	return Offsets{o}
}

// API returns the offsets.
func (o Offsets) API() api.Offsets { return o.Offsets }

// ResetOptions is the shape of [api.ResetOptions].
type ResetOptions struct {
	Topics []string `json:"topics,omitempty" doc:"By default, all that the group has read."`
	To     Offset   `json:"to,omitempty" doc:"earliest or latest."`
	Since  Moment   `json:"since,omitzero"`
}

// FromResetOptions returns the shape of o.
func FromResetOptions(o api.ResetOptions) ResetOptions {
	return ResetOptions{o.Topics, Offset(o.To), FromTime(o.Since)}
}

// API returns the options.
func (o ResetOptions) API() api.ResetOptions {
	return api.ResetOptions{Topics: o.Topics, To: int64(o.To), Since: o.Since.Time()}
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

// MemberInfo is the shape of [api.MemberInfo].
type MemberInfo struct {
	MemberID   string           `json:"member_id"`
	ClientID   string           `json:"client_id"`
	Assignment map[string][]int `json:"assignment"`
}

// GroupPartition is the shape of [api.GroupPartition].
type GroupPartition struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Committed *int64 `json:"committed,omitempty" doc:"Absent if there is no commit."`
	Latest    int64  `json:"latest"`
	Lag       int64  `json:"lag"`
	Gap       int64  `json:"gap" doc:"Messages that retention has removed, and that no commit has passed yet."`
	MemberID  string `json:"member_id,omitempty"`
}

// FromGroupInfo returns the shape of info.
func FromGroupInfo(info api.GroupInfo) GroupInfo {
	out := GroupInfo{Name: info.Name, Generation: info.Generation, Missed: info.Missed}
	out.Members = each(info.Members, func(m api.MemberInfo) MemberInfo {
		return MemberInfo{m.MemberID, m.ClientID, fromAssignment(m.Assignment)}
	})
	out.Partitions = each(info.Partitions, func(p api.GroupPartition) GroupPartition {
		return GroupPartition{p.Topic, p.Partition, present(p.Committed), p.Latest, p.Lag, p.Gap, p.MemberID}
	})
	for _, p := range info.Partitions {
		out.Lag += p.Lag
	}
	return out
}

// API returns the description.
func (i GroupInfo) API() api.GroupInfo {
	return api.GroupInfo{
		Name: i.Name, Generation: i.Generation, Missed: i.Missed,
		Members: each(i.Members, func(m MemberInfo) api.MemberInfo { return api.MemberInfo(m) }),
		Partitions: each(i.Partitions, func(p GroupPartition) api.GroupPartition {
			return api.GroupPartition{
				Topic: p.Topic, Partition: p.Partition, Committed: orAbsent(p.Committed),
				Latest: p.Latest, Lag: p.Lag, Gap: p.Gap, MemberID: p.MemberID,
			}
		}),
	}
}
