package client

import (
	"context"
	"encoding/json"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type group struct {
	remote
	name string
}

func (r remote) Group(name string) api.Group { return group{r, name} }

func (r remote) Groups(ctx context.Context, page api.Page) ([]string, error) {
	return fetch(ctx, r, admin.ListGroups.RESP(page))
}

func (r remote) DeleteGroup(ctx context.Context, name string) error {
	return r.run(ctx, admin.DeleteGroup.RESP(none, name))
}

func (g group) Name() string { return g.name }

func (g group) Info(ctx context.Context) (api.GroupInfo, error) {
	return fetch(ctx, g.remote, admin.ShowGroup.RESP(none, g.name))
}

func (g group) Consume(ctx context.Context, options api.JoinOptions, handle func(context.Context, api.Record) error) error {
	return consume.Group(ctx, g, options, handle)
}

func (g group) Join(ctx context.Context, options api.JoinOptions) (api.Membership, error) {
	return fetch(ctx, g.remote, admin.Join.RESP(options, g.name))
}

func (g group) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	return fetch(ctx, g.remote, admin.Heartbeat.RESP(memberID, g.name))
}

// Poll is sent as a change, since a cluster in mid-upgrade may have a leader on which a repeat skips messages.
func (g group) Poll(ctx context.Context, memberID string, options api.PollOptions) (api.PollResult, error) {
	r := change("FL.GROUP.POLL", g.namespace, g.name, memberID).with(jsonform.From[jsonform.PollOptions](options))
	reply, err := g.ask(ctx, r.waiting(options.Wait > 0))
	if err != nil {
		return api.PollResult{}, err
	}
	records, rest, err := recordsAnd(nil, reply)
	if err != nil {
		return api.PollResult{}, err
	}
	var form jsonform.PollResult
	if err := json.Unmarshal(rest.Bytes, &form); err != nil {
		return api.PollResult{}, unreadable(err)
	}
	result, err := jsonform.API[api.PollResult](form)
	result.Messages = records
	return result, unreadable(err)
}

func (g group) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	commit := jsonform.Commit{MemberID: memberID, Generation: generation, Offsets: offsets}
	return g.run(ctx, admin.Commit.RESP(commit, g.name))
}

func (g group) Leave(ctx context.Context, memberID string) error {
	return g.run(ctx, admin.LeaveGroup.RESP(memberID, g.name))
}

func (g group) Offsets(ctx context.Context) (api.Offsets, error) {
	return fetch(ctx, g.remote, admin.ShowOffsets.RESP(none, g.name))
}

func (g group) Reset(ctx context.Context, options api.ResetOptions) (api.Offsets, error) {
	return fetch(ctx, g.remote, admin.ResetOffsets.RESP(options, g.name))
}
