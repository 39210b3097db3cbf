package brokertest

import (
	"context"
	"net"
	"sync"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/resp"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// router opens a door to a shard for each client, as a server does once for all.
type router struct {
	core     *broker.Broker
	draining context.Context
	drain    context.CancelFunc
	closing  sync.WaitGroup
}

func newRouter(core *broker.Broker) *router {
	r := &router{core: core}
	r.draining, r.drain = context.WithCancel(ctx)
	return r
}

func (r *router) Reach(_ context.Context, to broker.ShardID, _ string, origin access.Origin) (func(net.Conn), error) {
	b, err := r.core.Local(to)
	if err != nil {
		return nil, err
	}
	door := resp.New(b, resp.Options{Router: r})
	r.closing.Go(func() {
		select {
		case <-b.Done():
		case <-r.draining.Done():
		}
		_ = door.Shutdown(ctx) // which fails only with its context
	})
	return func(socket net.Conn) { door.Take(access.PassedOn(socket, origin)) }, nil
}

func (r *router) Dial(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (net.Conn, error) {
	serve, err := r.Reach(ctx, to, door, origin)
	if err != nil {
		return nil, err
	}
	near, far := handover.Pipe()
	go serve(far)
	return near, nil
}

func (r *router) Leader(_ context.Context, of broker.ShardID) (handover.Leader, error) {
	return handover.Leader{}, errorOf(r.core.Local(of))
}

func (*router) Self() handover.Leader { return handover.Leader{} }
