package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on consumer groups.
var (
	ListGroups = declareList[jsonform.GroupList]("listGroups", "List the consumer groups",
		"GET /groups", "FL.GROUP.LIST namespace [page]",
		func(r *Request, page api.Page) ([]string, error) { return r.Broker.Groups(r.Ctx, page) }, itself)

	ShowGroup = declare[Nothing, jsonform.GroupInfo]("showGroup", "Describe a group's members and lag",
		"GET /groups/{group}", "FL.GROUP.INFO namespace group",
		func(r *Request, _ Nothing) (api.GroupInfo, error) { return r.group().Info(r.Ctx) })

	DeleteGroup = declare[Nothing, Nothing]("deleteGroup", "Delete a group that has no members",
		"DELETE /groups/{group}", "FL.GROUP.DELETE namespace group",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.Broker.DeleteGroup(r.Ctx, r.name())) })

	Join = declare[jsonform.JoinOptions, jsonform.Membership]("join", "Add a member",
		"POST /groups/{group}/join", "FL.GROUP.JOIN namespace group options",
		func(r *Request, options api.JoinOptions) (api.Membership, error) {
			return r.group().Join(r.Ctx, options)
		})

	Heartbeat = declare[jsonform.Member, jsonform.Membership]("heartbeat", "Keep a member in, and tell it its share",
		"POST /groups/{group}/heartbeat", "FL.GROUP.HEARTBEAT namespace group member",
		func(r *Request, member string) (api.Membership, error) { return r.group().Heartbeat(r.Ctx, member) }, Repeatable)

	LeaveGroup = declare[jsonform.Member, Nothing]("leaveGroup", "Hand a member's partitions to the others",
		"POST /groups/{group}/leave", "FL.GROUP.LEAVE namespace group member",
		func(r *Request, member string) (Nothing, error) { return done(r.group().Leave(r.Ctx, member)) })

	ShowOffsets = declare[Nothing, jsonform.Offsets]("showOffsets", "Show the committed offsets",
		"GET /groups/{group}/offsets", "FL.GROUP.OFFSETS namespace group",
		func(r *Request, _ Nothing) (api.Offsets, error) { return r.group().Offsets(r.Ctx) })

	Commit = declare[jsonform.Commit, Nothing]("commit", "Commit offsets",
		"POST /groups/{group}/offsets", "FL.GROUP.COMMIT namespace group commit",
		func(r *Request, c jsonform.Commit) (Nothing, error) {
			return done(r.group().Commit(r.Ctx, c.MemberID, c.Generation, c.Offsets))
		})

	ResetOffsets = declare[jsonform.ResetOptions, jsonform.Offsets]("resetOffsets", "Move the offsets of a group that has no members",
		"POST /groups/{group}/offsets/reset", "FL.GROUP.RESET namespace group options",
		func(r *Request, options api.ResetOptions) (api.Offsets, error) {
			return r.group().Reset(r.Ctx, options)
		})
)
