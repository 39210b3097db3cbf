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
	return fetchValue[api.QueueInfo](ctx, q.client, admin.ShowQueue.HTTP(admin.Nothing{}, q.name))
}

func (q queue) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	request := Post(jsonform.FromPullOptions(options), "queues", q.name, "pull").Waiting(options.Wait)
	deliveries, err := Call[jsonform.Deliveries](ctx, q.client, request)
	return deliveries.API(), err
}

func (q queue) Complete(ctx context.Context, receipts ...api.Receipt) error {
	return q.post(ctx, "complete", jsonform.Complete{Receipts: receipts})
}

func (q queue) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	return q.post(ctx, "fail", jsonform.FromFailure(failure, receipts...))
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
