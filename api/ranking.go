package api

import "time"

// Measure is what a ranking sorts by. Names ascend, and all else has the largest first.
type Measure string

// The measures. Both queues and groups have a name and a rate.
const (
	ByName    Measure = "name"
	ByRate    Measure = "rate"    // messages received and completed a second, or committed by a group
	ByBacklog Measure = "backlog" // a queue's unfinished messages
	ByAge     Measure = "age"     // of a queue's oldest pending message
	ByFailed  Measure = "failed"  // a queue's failed messages
	ByLag     Measure = "lag"     // a group's
)

// MaxRanked is the most queues or groups on one page of a ranking.
const MaxRanked = 1000

// QueueRankOptions sorts and searches all the queues of a namespace.
type QueueRankOptions struct {
	// By is [ByBacklog] unless it is given.
	By Measure
	// Contains keeps those whose name has this text, in any case.
	Contains string
	// With keeps those that have a setting: "dead_letter", "push" or "fair_by".
	With string
	// Skip passes over so many of the first. Limit is the most to describe, up to [MaxRanked]; 0 means 20.
	Skip, Limit int
}

// QueueRanking is one page of a ranking.
type QueueRanking struct {
	Queues []RankedQueue
	// Total counts those on all pages.
	Total int
	// Window is the time over which the rates were measured. They count from an earlier ranking
	// of the last minute. Without one, a ranking [ByRate] takes a second, and any other has no rates.
	Window time.Duration
}

// RankedQueue is a queue with its rates, in messages a second.
type RankedQueue struct {
	Queue               QueueInfo
	Received, Completed float64
}

// GroupRankOptions is to groups what [QueueRankOptions] is to queues.
type GroupRankOptions struct {
	// By is [ByLag] unless it is given.
	By       Measure
	Contains string
	// Topic keeps those that read it, and counts only their lag in it.
	Topic       string
	Skip, Limit int
}

// GroupRanking is to groups what [QueueRanking] is to queues.
type GroupRanking struct {
	Groups []RankedGroup
	Total  int
	Window time.Duration
}

// RankedGroup sums up a group.
type RankedGroup struct {
	Name        string
	Topics      []string
	Members     int
	Lag, Missed int64
	// Committed is how far its offsets advance in a second.
	Committed float64
	// Unreachable counts its partitions that are [GroupPartition.Unreachable].
	Unreachable int
}
