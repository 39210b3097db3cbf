package remote

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Queue returns the consumer's side of a queue, which is what package consume
// needs: Name, Info, Pull, Complete, Fail, Release, Extend and Leave. Its other
// methods must not be called.
func (c *Client) Queue(name string) api.Queue { return queue{client: c, name: name} }

type queue struct {
	api.Queue
	client *Client
	name   string
}

func (q queue) Name() string { return q.name }

func (q queue) Info(ctx context.Context) (api.QueueInfo, error) {
	return valueOf[api.QueueInfo](Fetch(ctx, q.client, admin.ShowQueue.HTTP(admin.Nothing{}, q.name)))
}

func (q queue) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	request := Post(jsonform.FromPullOptions(options), "queues", q.name, "pull").Waiting(options.Wait)
	return valueOf[[]api.Delivery](Call[jsonform.Deliveries](ctx, q.client, request))
}

func (q queue) Complete(ctx context.Context, receipts ...api.Receipt) error {
	return q.post(ctx, "complete", jsonform.Complete{Receipts: receipts})
}

func (q queue) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	return q.post(ctx, "fail", jsonform.Fail{
		Receipts: receipts, Error: failure.Error, Final: failure.Final, RetryAfter: jsonform.Duration(failure.RetryAfter),
	})
}

func (q queue) Release(ctx context.Context, receipts ...api.Receipt) error {
	return q.post(ctx, "release", jsonform.Release{Receipts: receipts})
}

func (q queue) Extend(ctx context.Context, lease time.Duration, receipts ...api.Receipt) error {
	return q.post(ctx, "extend", jsonform.Extend{Receipts: receipts, Lease: jsonform.Duration(lease)})
}

func (q queue) Leave(ctx context.Context, consumer string) error {
	return q.client.Do(ctx, admin.LeaveQueue.HTTP(jsonform.Leave{Consumer: consumer}, q.name))
}

func (q queue) post(ctx context.Context, verb string, body any) error {
	_, err := Call[admin.Nothing](ctx, q.client, Post(body, "queues", q.name, verb))
	return err
}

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
	return valueOf[api.Membership](Fetch(ctx, g.client, admin.Join.HTTP(jsonform.From[jsonform.JoinOptions](options), g.name)))
}

func (g group) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	return valueOf[api.Membership](Fetch(ctx, g.client, admin.Heartbeat.HTTP(jsonform.Member{MemberID: memberID}, g.name)))
}

func (g group) Poll(ctx context.Context, memberID string, options api.PollOptions) (api.PollResult, error) {
	query := jsonform.PollQuery{MemberID: memberID, PollOptions: jsonform.From[jsonform.PollOptions](options)}
	request := Get(query, "groups", g.name, "poll").Waiting(options.Wait)
	request.consuming = true
	return valueOf[api.PollResult](Call[jsonform.PollResult](ctx, g.client, request))
}

func (g group) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	return g.client.Do(ctx, admin.Commit.HTTP(jsonform.Commit{MemberID: memberID, Generation: generation, Offsets: offsets}, g.name))
}

func (g group) Leave(ctx context.Context, memberID string) error {
	return g.client.Do(ctx, admin.LeaveGroup.HTTP(jsonform.Member{MemberID: memberID}, g.name))
}
