package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls that sort and search.
var (
	RankQueues = declare[jsonform.QueueRankOptions, jsonform.QueueRanking]("rankQueues", "Sort and search all queues, with their rates",
		"GET /rankings/queues", "FL.QUEUE.RANK namespace [options]",
		func(r *Request, options api.QueueRankOptions) (api.QueueRanking, error) {
			return r.Broker.RankQueues(r.Ctx, options)
		})

	RankGroups = declare[jsonform.GroupRankOptions, jsonform.GroupRanking]("rankGroups", "Sort and search all consumer groups, with their rates",
		"GET /rankings/groups", "FL.GROUP.RANK namespace [options]",
		func(r *Request, options api.GroupRankOptions) (api.GroupRanking, error) {
			return r.Broker.RankGroups(r.Ctx, options)
		})
)
