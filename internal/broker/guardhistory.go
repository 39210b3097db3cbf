package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
)

// History implements [api.Broker]. A monitor may read any.
func (g Guard) History(ctx context.Context, query api.HistoryQuery) (api.History, error) {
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
