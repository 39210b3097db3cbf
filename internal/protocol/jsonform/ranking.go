package jsonform

import "github.com/fanlog/fanlog/api"

// QueueRankOptions is the shape of [api.QueueRankOptions].
type QueueRankOptions struct {
	By       api.Measure `json:"by,omitempty" enum:"backlog,age,failed,rate,name" doc:"Names ascend, and all else has the largest first (backlog)."`
	Contains string      `json:"contains,omitempty" doc:"Only those whose name has this text, in any case."`
	With     string      `json:"with,omitempty" enum:"dead_letter,push,fair_by" doc:"Only those that have this setting."`
	Skip     int         `json:"skip,omitempty" doc:"Passes over so many of the first."`
	Limit    int         `json:"limit,omitempty" doc:"The most to describe (20), up to 1,000."`
}

// QueueRanking is the shape of [api.QueueRanking].
type QueueRanking struct {
	Queues []RankedQueue `json:"queues"`
	Total  int           `json:"total" doc:"Those on all pages."`
	Window Duration      `json:"window,omitempty" doc:"The time over which the rates were measured. Absent if there are none yet."`
}

// RankedQueue is the shape of [api.RankedQueue].
type RankedQueue struct {
	Queue     QueueInfo `json:"queue"`
	Received  float64   `json:"received" doc:"Messages a second."`
	Completed float64   `json:"completed" doc:"Messages a second."`
}

// GroupRankOptions is the shape of [api.GroupRankOptions].
type GroupRankOptions struct {
	By       api.Measure `json:"by,omitempty" enum:"lag,rate,name" doc:"Names ascend, and all else has the largest first (lag)."`
	Contains string      `json:"contains,omitempty" doc:"Only those whose name has this text, in any case."`
	Topic    string      `json:"topic,omitempty" doc:"Only those that read this topic, with their lag in it."`
	Skip     int         `json:"skip,omitempty" doc:"Passes over so many of the first."`
	Limit    int         `json:"limit,omitempty" doc:"The most to describe (20), up to 1,000."`
}

// GroupRanking is the shape of [api.GroupRanking].
type GroupRanking struct {
	Groups []RankedGroup `json:"groups"`
	Total  int           `json:"total" doc:"Those on all pages."`
	Window Duration      `json:"window,omitempty" doc:"The time over which the rates were measured. Absent if there are none yet."`
}

// RankedGroup is the shape of [api.RankedGroup].
type RankedGroup struct {
	Name        string   `json:"name"`
	Topics      []string `json:"topics"`
	Members     int      `json:"members"`
	Lag         int64    `json:"lag"`
	Missed      int64    `json:"missed"`
	Committed   float64  `json:"committed" doc:"How far its offsets advance in a second."`
	Unreachable int      `json:"unreachable,omitempty" doc:"Its partitions whose shards do not answer. They count as they were last heard of."`
}
