package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

// Status implements [api.Broker]. It tells only of the queues and groups that the client
// may use, and of the logs that it may read.
func (g Guard) Status(ctx context.Context) (api.Status, error) {
	rights, err := g.enter()
	if err == nil {
		ctx, err = g.n.confirm(ctx)
	}
	if err != nil {
		return api.Status{}, err
	}
	return g.n.b.inspector.Status(ctx, g.n.name, inspect.Visibility{
		Server: rights.IsAdmin(),
		Queue:  func(name string) bool { return g.MayUseQueue(ctx, name) == nil },
		Log:    func(name string) bool { return g.MayReadLog(name) == nil },
		Group:  func(name string) bool { return g.MayUseGroup(ctx, name) == nil },
	})
}

func (n namespace) Why(ctx context.Context, query api.WhyQuery) (api.Explanation, error) {
	ctx, err := n.confirm(ctx)
	if err != nil {
		return api.Explanation{}, err
	}
	return n.b.inspector.Why(ctx, n.name, query)
}

func (n namespace) Queues(ctx context.Context, page api.Page) ([]api.QueueInfo, error) {
	ctx, err := n.confirm(ctx)
	if err != nil {
		return nil, err
	}
	return n.b.inspector.Queues(ctx, n.name, page)
}

func (q queueHandle) Info(ctx context.Context) (api.QueueInfo, error) {
	ctx, err := q.confirm(ctx)
	if err != nil {
		return api.QueueInfo{}, err
	}
	return q.b.inspector.Queue(ctx, q.fullName())
}

func (q queueHandle) Browse(ctx context.Context, o api.BrowseOptions) (_ api.BrowsePage, err error) {
	o.Limit, err = resolveLimit(o.Limit, defaultReadLimit)
	if err == nil {
		ctx, err = q.confirm(ctx)
	}
	if err != nil {
		return api.BrowsePage{}, err
	}
	return q.b.inspector.Browse(ctx, q.fullName(), o)
}
