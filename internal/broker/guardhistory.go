package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

// History implements [api.Broker]. A monitor may read any.
func (g Guard) History(ctx context.Context, query api.HistoryQuery) (api.History, error) {
	sum, err := g.ownHistory(ctx, query)
	if err != nil || query.Group != "" {
		return sum, err
	}
	others, err := callHistory.fromOthers(ctx, g, query)
	for _, other := range others {
		sum = inspect.AddHistory(sum, other)
	}
	return sum, err
}

func (g Guard) ownHistory(ctx context.Context, query api.HistoryQuery) (api.History, error) {
	rights, err := g.watch()
	if err != nil {
		return api.History{}, err
	}
	if rights.Monitors() {
		g = g.n.b.Guard(g.n.b.auth.Owner(), g.n.name)
	}
	switch {
	case query.Queue != "" && query.Group != "":
		err = api.ErrInvalid.Withf("both a queue and a group are given: keep one")
	case query.Sum && query.Queue+query.Group != "":
		err = api.ErrInvalid.Withf("sum is of all queues and groups: leave it out, or name none")
	case query.Sum:
		return g.sumHistory(ctx, query.Span)
	case query.Queue != "":
		_, err = g.Queue(ctx, query.Queue)
	case query.Group != "":
		_, err = g.Group(query.Group).Info(ctx)
	case !rights.Monitors():
		err = rights.Monitor("read the whole broker's history")
	default:
		_, err = g.n.confirm(ctx)
	}
	if err != nil {
		return api.History{}, err
	}
	return g.n.b.inspector.History(g.n.name, query)
}

func (g Guard) sumHistory(ctx context.Context, span time.Duration) (api.History, error) {
	ctx, err := g.n.confirm(ctx)
	if err != nil {
		return api.History{}, err
	}
	return g.n.b.inspector.SumHistory(g.n.name, span,
		func(queue string) bool { return g.MayConsume(ctx, queue) == nil },
		func(group string) bool { return g.MayUseGroup(ctx, group) == nil })
}
