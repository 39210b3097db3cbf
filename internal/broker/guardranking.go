package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

// RankQueues implements [api.Broker]. Like a list, it has only those that the client may use.
func (g Guard) RankQueues(ctx context.Context, options api.QueueRankOptions) (api.QueueRanking, error) {
	ctx, visible, err := g.beginRanking(ctx, g.MayConsume)
	if err != nil {
		return api.QueueRanking{}, err
	}
	return g.n.b.inspector.RankQueues(ctx, g.n.name, options, visible, g.restOfQueues(ctx))
}

// RankGroups implements [api.Broker].
func (g Guard) RankGroups(ctx context.Context, options api.GroupRankOptions) (api.GroupRanking, error) {
	ctx, visible, err := g.beginRanking(ctx, func(ctx context.Context, name string) error { return g.MayUseGroup(ctx, name) })
	if err != nil {
		return api.GroupRanking{}, err
	}
	return g.n.b.inspector.RankGroups(ctx, g.n.name, options, visible)
}

func (g Guard) beginRanking(ctx context.Context, check func(context.Context, string) error) (context.Context, func(name string) bool, error) {
	rights, err := g.enter()
	if err != nil {
		return nil, nil, err
	}
	ctx, err = g.n.confirm(ctx)
	return ctx, func(name string) bool { return rights.IsAdmin() || check(ctx, name) == nil }, err
}

// ErrorGroups leaves out the messages that the client may not read, since an error may quote one.
func (q queueGuard) ErrorGroups(ctx context.Context) (api.ErrorGroups, error) {
	ctx, err := q.confirm(ctx)
	if err != nil {
		return api.ErrorGroups{}, err
	}
	id, err := q.q.id(ctx)
	if err != nil {
		return api.ErrorGroups{}, err
	}
	var where inspect.Where
	if !q.showsAll() {
		where.Sees = q.sees
	}
	return q.q.b.inspector.ErrorGroups(ctx, q.q.fullName(), id, where)
}
