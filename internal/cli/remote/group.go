package remote

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/jsonform"
)

// Group returns the member's side of a group, which is what package consume
// needs: Name, Join, Heartbeat, Poll, Commit and Leave. Its other methods must
// not be called.
func (c *Client) Group(name string) api.Group { return group{client: c, name: name} }

type group struct {
	api.Group
	client *Client
	name   string
}

func (g group) Name() string { return g.name }

func (g group) Join(ctx context.Context, options api.JoinOptions) (api.Membership, error) {
	m, err := Call[jsonform.Membership](ctx, g.client, Post(jsonform.FromJoinOptions(options), "groups", g.name, "join"))
	return m.API(), err
}

func (g group) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	m, err := Call[jsonform.Membership](ctx, g.client, Post(jsonform.Member{MemberID: memberID}, "groups", g.name, "heartbeat"))
	return m.API(), err
}

func (g group) Poll(ctx context.Context, memberID string, options api.PollOptions) (api.PollResult, error) {
	query := Query{}.Set("member_id", memberID).Set("limit", options.Limit).Set("wait", options.Wait).Set("position", options.Position)
	request := Get(query, "groups", g.name, "poll").Waiting(options.Wait)
	request.consuming = true
	result, err := Call[jsonform.PollResult](ctx, g.client, request)
	return result.API(), err
}

func (g group) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	commit := jsonform.Commit{MemberID: memberID, Generation: generation, Offsets: offsets}
	return g.client.Do(ctx, Post(commit, "groups", g.name, "offsets"))
}

func (g group) Leave(ctx context.Context, memberID string) error {
	return g.client.Do(ctx, Post(jsonform.Member{MemberID: memberID}, "groups", g.name, "leave"))
}
