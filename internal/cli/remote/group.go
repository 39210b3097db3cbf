package remote

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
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
	return fetchValue[api.Membership](ctx, g.client, admin.Join.HTTP(jsonform.From[jsonform.JoinOptions](options), g.name))
}

func (g group) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	return fetchValue[api.Membership](ctx, g.client, admin.Heartbeat.HTTP(jsonform.Member{MemberID: memberID}, g.name))
}

func (g group) Poll(ctx context.Context, memberID string, options api.PollOptions) (api.PollResult, error) {
	query := queryOf(jsonform.PollQuery{MemberID: memberID, PollOptions: jsonform.From[jsonform.PollOptions](options)})
	request := Get(query, "groups", g.name, "poll").Waiting(options.Wait)
	request.consuming = true
	result, err := Call[jsonform.PollResult](ctx, g.client, request)
	if err != nil {
		return api.PollResult{}, err
	}
	return jsonform.API[api.PollResult](result)
}

func (g group) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	return g.client.Do(ctx, admin.Commit.HTTP(jsonform.Commit{MemberID: memberID, Generation: generation, Offsets: offsets}, g.name))
}

func (g group) Leave(ctx context.Context, memberID string) error {
	return g.client.Do(ctx, admin.LeaveGroup.HTTP(jsonform.Member{MemberID: memberID}, g.name))
}
