package client

import (
	"context"
	"encoding/json"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/consume"
	"github.com/fanlog/fanlog/internal/jsonform"
)

type group struct {
	remote
	name string
}

func (r remote) Group(name string) api.Group { return group{r, name} }

func (r remote) Groups(ctx context.Context, page api.Page) ([]string, error) {
	return r.pool.names(ctx, command("FL.GROUP.LIST", r.namespace).with(jsonform.FromPage(page)))
}

func (r remote) DeleteGroup(ctx context.Context, name string) error {
	return r.pool.run(ctx, change("FL.GROUP.DELETE", r.namespace, name))
}

func (g group) Name() string { return g.name }

func (g group) Info(ctx context.Context) (api.GroupInfo, error) {
	return fetch[jsonform.GroupInfo](ctx, g.pool, command("FL.GROUP.INFO", g.namespace, g.name))
}

func (g group) Consume(ctx context.Context, options api.JoinOptions, handle func(context.Context, api.Record) error) error {
	return consume.Group(ctx, g, options, handle)
}

func (g group) Join(ctx context.Context, options api.JoinOptions) (api.Membership, error) {
	return fetch[jsonform.Membership](ctx, g.pool, change("FL.GROUP.JOIN", g.namespace, g.name).with(jsonform.FromJoinOptions(options)))
}

func (g group) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	return fetch[jsonform.Membership](ctx, g.pool, command("FL.GROUP.HEARTBEAT", g.namespace, g.name, memberID))
}

// Poll is sent as a change, since a cluster in mid-upgrade may have a leader on which a repeat skips messages.
func (g group) Poll(ctx context.Context, memberID string, options api.PollOptions) (api.PollResult, error) {
	r := change("FL.GROUP.POLL", g.namespace, g.name, memberID).with(jsonform.FromPollOptions(options))
	reply, err := g.pool.do(ctx, r.waiting(options.Wait > 0))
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
	result := form.API()
	result.Messages = records
	return result, nil
}

func (g group) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	commit := jsonform.Commit{MemberID: memberID, Generation: generation, Offsets: offsets}
	return g.pool.run(ctx, change("FL.GROUP.COMMIT", g.namespace, g.name).with(commit))
}

func (g group) Leave(ctx context.Context, memberID string) error {
	return g.pool.run(ctx, change("FL.GROUP.LEAVE", g.namespace, g.name, memberID))
}

func (g group) Offsets(ctx context.Context) (api.Offsets, error) {
	return fetch[jsonform.Offsets](ctx, g.pool, command("FL.GROUP.OFFSETS", g.namespace, g.name))
}

func (g group) Reset(ctx context.Context, options api.ResetOptions) (api.Offsets, error) {
	return fetch[jsonform.Offsets](ctx, g.pool, change("FL.GROUP.RESET", g.namespace, g.name).with(jsonform.FromResetOptions(options)))
}
