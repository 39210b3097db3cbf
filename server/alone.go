package server

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/httpapi"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// alone is the doors of a broker that runs alone. Shard 0's stand at the listeners, and each
// other shard's are opened for its first client. It is their [handover.Router].
type alone struct {
	root   *service
	config Config
	// draining ends when the server begins to stop.
	draining context.Context
	refuse   func(http.ResponseWriter, *http.Request, error)

	mu      sync.RWMutex
	others  map[*broker.Broker]*service
	closing sync.WaitGroup
}

func newAlone(draining context.Context, b *broker.Broker, config Config) *alone {
	a := &alone{config: config, draining: draining, refuse: httpapi.Refuser(config.CORSOrigins), others: map[*broker.Broker]*service{}}
	a.root = newService(b, config, surroundings{draining: draining.Done(), ready: a.ready, router: a})
	return a
}

func (a *alone) ready() error {
	for _, b := range a.root.broker.Brokers() {
		if err := b.Shard().Ready(); err != nil {
			return err
		}
	}
	return nil
}

func (a *alone) serviceOf(id broker.ShardID) (*service, error) {
	if id == broker.RootShard {
		return a.root, nil
	}
	b, err := a.root.broker.Local(id)
	if err != nil {
		return nil, err
	}
	a.mu.RLock()
	s := a.others[b]
	a.mu.RUnlock()
	if s != nil {
		return s, nil
	}
	return a.open(b)
}

func (a *alone) open(b *broker.Broker) (*service, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch s := a.others[b]; {
	case s != nil:
		return s, nil
	case a.draining.Err() != nil:
		return nil, errStopping
	}
	ending, end := context.WithCancel(a.draining)
	s := newService(b, a.config, surroundings{draining: ending.Done(), router: a})
	a.others[b] = s
	a.closing.Go(func() {
		select {
		case <-b.Done():
		case <-ending.Done():
		}
		end()
		s.shutDown()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.others, b)
	})
	return s, nil
}

// wait returns once a server that is stopping has closed the other shards' doors.
func (a *alone) wait() {
	a.mu.Lock()
	a.mu.Unlock() //nolint:staticcheck // no door opens after this
	a.closing.Wait()
}

func (a *alone) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s, err := a.serviceOf(httpapi.ShardOf(a.root.broker, r))
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	s.http.ServeHTTP(w, r)
}

func (a *alone) Reach(_ context.Context, to broker.ShardID, door string, origin access.Origin) (func(net.Conn), error) {
	s, err := a.serviceOf(to)
	if err != nil {
		return nil, err
	}
	return s.taker(door, origin), nil
}

func (a *alone) Dial(ctx context.Context, to broker.ShardID, door string, origin access.Origin) (net.Conn, error) {
	serve, err := a.Reach(ctx, to, door, origin)
	if err != nil {
		return nil, err
	}
	return piped(serve), nil
}

func (a *alone) Leader(_ context.Context, of broker.ShardID) (handover.Leader, error) {
	_, err := a.root.broker.Local(of)
	return handover.Leader{}, err
}

func (*alone) Self() handover.Leader { return handover.Leader{} }
