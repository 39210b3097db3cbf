package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type queue struct {
	remote
	name string
}

func (r remote) CreateQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	return r.openQueue(ctx, name, admin.CreateQueue.RESP(config, name))
}

func (r remote) EnsureQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	return r.openQueue(ctx, name, admin.EnsureQueue.RESP(config, name))
}

func (r remote) Queue(ctx context.Context, name string) (api.Queue, error) {
	return r.openQueue(ctx, name, admin.OpenQueue.RESP(none, name))
}

func (r remote) openQueue(ctx context.Context, name string, opening admin.RESPRequest[admin.Nothing]) (api.Queue, error) {
	if err := r.run(ctx, opening); err != nil {
		return nil, err
	}
	return queue{r, name}, nil
}

func (r remote) Queues(ctx context.Context, page api.Page) ([]api.QueueInfo, error) {
	return fetch(ctx, r, admin.ListQueues.RESP(page))
}

func (r remote) QueuesWithFilter(ctx context.Context, filter string) ([]string, error) {
	return fetch(ctx, r, admin.QueuesWithFilter.RESP(filter))
}

func (r remote) DeleteQueue(ctx context.Context, name string, options api.DeleteQueueOptions) error {
	return r.run(ctx, admin.DeleteQueue.RESP(options, name))
}

func (q queue) Name() string { return q.name }

func (q queue) Info(ctx context.Context) (api.QueueInfo, error) {
	return fetch(ctx, q.remote, admin.ShowQueue.RESP(none, q.name))
}

func (q queue) Alter(ctx context.Context, edit func(*api.QueueConfig) error) error {
	return alter[jsonform.QueueConfig](ctx, q.remote, "FL.QUEUE.SWAP", q.name, func() (api.QueueConfig, error) {
		info, err := q.Info(ctx)
		return info.Config, err
	}, edit)
}

func (q queue) AddFilter(ctx context.Context, filter string) error {
	return q.run(ctx, admin.AddFilter.RESP(filter, q.name))
}

func (q queue) RemoveFilter(ctx context.Context, filter string) error {
	return q.run(ctx, admin.RemoveFilter.RESP(filter, q.name))
}

func (q queue) Pause(ctx context.Context) error {
	return q.run(ctx, admin.PauseQueue.RESP(none, q.name))
}

func (q queue) Resume(ctx context.Context) error {
	return q.run(ctx, admin.ResumeQueue.RESP(none, q.name))
}

func (q queue) Browse(ctx context.Context, options api.BrowseOptions) (api.BrowsePage, error) {
	return fetch(ctx, q.remote, admin.Browse.RESP(options, q.name))
}

func (q queue) Tenants(ctx context.Context, options api.TenantOptions) (api.TenantPage, error) {
	return fetch(ctx, q.remote, admin.ListTenants.RESP(options, q.name))
}

func (q queue) ErrorGroups(ctx context.Context) (api.ErrorGroups, error) {
	return fetch(ctx, q.remote, admin.ListErrorGroups.RESP(none, q.name))
}

func (q queue) Retry(ctx context.Context, options api.RetryOptions) (int64, error) {
	return q.search(ctx, admin.Retry.RESP(options, q.name), options.Progress)
}

func (q queue) Purge(ctx context.Context, options api.PurgeOptions) (int64, error) {
	return q.search(ctx, admin.Purge.RESP(options, q.name), options.Progress)
}

func (q queue) Move(ctx context.Context, options api.MoveOptions) (int64, error) {
	return q.search(ctx, admin.Move.RESP(options, q.name), options.Progress)
}

func (q queue) Replay(ctx context.Context, options api.ReplayOptions) (int64, error) {
	return q.inSteps(ctx, admin.Replay.RESP(options, q.name))
}
