package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

type shardID int64

const (
	// rootShard has the accounts, and all namespaces without a shard of their own.
	rootShard shardID = 0
	// anyShard stands for plain connections, which stay with the node that they reach.
	anyShard shardID = -1

	// plainCalls is how many calls run at once on those.
	plainCalls = 4
	// maxPlacements bounds the namespaces whose shard is remembered.
	maxPlacements = 1 << 14
)

// shard is the connections to one. No call waits for those of another.
type shard struct {
	pool     *pool
	pipeline *pipeline // nil for anyShard
}

// router knows which shard keeps a namespace. Until the broker says that it has shards, all are in shard 0.
type router struct {
	*lifetime
	dialer *dialer
	plain  *shard
	memory *wide.Memory
	root   atomic.Pointer[shard] // shards[rootShard], without the lock

	mu        sync.RWMutex
	placement map[string]placed
	shards    map[shardID]*shard
	closed    bool
}

// placed is the shard of a namespace or a slice. Of a wide namespace it is the first, and width counts all.
type placed struct {
	shard shardID
	width int
}

// newRouter takes over a first connection, which may be nil.
func newRouter(d *dialer, first *conn) *router {
	r := &router{lifetime: newLifetime(), dialer: d, memory: wide.NewMemory(), placement: map[string]placed{}, shards: map[shardID]*shard{}}
	r.plain = &shard{pool: newPool(d.to(anyShard), r.lifetime, plainCalls)}
	if first != nil && first.sharded {
		r.plain.pool.giveBack(first)
		return r
	}
	if first == nil && d.sharded.Load() {
		return r
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// What waits for shard 0 may then turn out not to need it.
	context.AfterFunc(d.unsharded, r.start(rootShard, first).pipeline.turnBack)
	return r
}

// start needs the lock.
func (r *router) start(id shardID, first *conn) *shard {
	d := r.dialer.to(id)
	s := &shard{pool: newPool(d, r.lifetime, poolSize)}
	// What broke one connection has probably broken the idle ones.
	s.pipeline = startPipeline(d, first, s.pool.closeIdle, func() { r.retire(id) })
	r.shards[id] = s
	if id == rootShard {
		r.root.Store(s)
	}
	return s
}

// retire forgets a shard that has been deleted. Its pipeline has ended.
func (r *router) retire(id shardID) {
	r.mu.Lock()
	s := r.shards[id]
	delete(r.shards, id)
	maps.DeleteFunc(r.placement, func(_ string, in placed) bool { return in.shard == id })
	r.mu.Unlock()
	s.pool.close()
}

// place is whose a call is: a namespace's or, if that is empty, a given shard's.
type place struct {
	namespace string
	shard     shardID
}

func inNamespace(name string) place { return place{namespace: cmp.Or(name, api.DefaultNamespace)} }

// route makes a call in its shard, and again for as long as it is told that it was the wrong one.
func (r *router) route(ctx context.Context, p place, call func(*shard) (wire.Reply, error)) (wire.Reply, error) {
	var deadline time.Time
	for pause := backoff.ForConnecting(); ; {
		s, err := r.find(ctx, p)
		if err != nil {
			return wire.Reply{}, err
		}
		reply, err := call(s)
		if err == nil || !errors.Is(err, wire.ErrMoved) {
			return reply, err
		}
		r.dialer.noteShards()
		r.forget(p.namespace)
		if deadline.IsZero() {
			deadline = time.Now().Add(r.dialer.retryFor)
		} else if time.Now().After(deadline) || !pause.Wait(ctx) {
			return wire.Reply{}, r.dialer.unavailable(alongside(ctx, errors.New("its nodes do not agree yet on the namespace's shard")))
		}
	}
}

func (r *router) find(ctx context.Context, p place) (*shard, error) {
	switch {
	case !r.dialer.sharded.Load():
		return r.root.Load(), nil
	case p.shard == anyShard:
		return r.plain, nil
	}
	at := placed{shard: p.shard}
	if p.namespace != "" {
		var err error
		at, err = r.locate(ctx, p.namespace)
		if err != nil {
			return nil, err
		}
	}
	return r.connectionsTo(at.shard)
}

// widthOf returns how many shards a namespace has, or zero if it is not wide.
func (r *router) widthOf(ctx context.Context, namespace string) (int, error) {
	if !r.dialer.sharded.Load() {
		return 0, nil
	}
	at, err := r.locate(ctx, inNamespace(namespace).namespace)
	return at.width, err
}

func (r *router) locate(ctx context.Context, name string) (placed, error) {
	r.mu.RLock()
	at, known := r.placement[name]
	r.mu.RUnlock()
	if known {
		return at, nil
	}
	reply, err := r.plain.pool.do(ctx, command("FL.LOCATE", name))
	// A release that does not know the command has only shard 0.
	if err != nil && !strings.HasPrefix(err.Error(), "unknown command") {
		return at, err
	}
	at = placed{shardID(max(reply.Int, 0)), len(reply.Items)}
	if namespace, s := slice.Parse(name); s.IsWide() && at.shard == rootShard {
		r.forget(namespace)
		return at, api.ErrUnavailable.Withf("namespace %q has been deleted, or no longer has %d shards: try again", namespace, s.Width)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.placement)+at.width >= maxPlacements {
		clear(r.placement)
	}
	for i, id := range reply.Items {
		r.placement[slice.Slice{Index: i, Width: at.width}.Name(name)] = placed{shard: shardID(id.Int)}
		at.shard = shardID(reply.Items[0].Int)
	}
	r.placement[name] = at
	return at, nil
}

func (r *router) connectionsTo(id shardID) (*shard, error) {
	r.mu.RLock()
	s := r.shards[id]
	r.mu.RUnlock()
	if s != nil {
		return s, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errClosed
	}
	if s := r.shards[id]; s != nil {
		return s, nil
	}
	return r.start(id, nil), nil
}

func (r *router) forget(namespace string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.placement[namespace].width {
		delete(r.placement, slice.Slice{Index: i, Width: r.placement[namespace].width}.Name(namespace))
	}
	delete(r.placement, namespace)
}

func (r *router) close() {
	r.end() // first, as the pulls that this ends release on a pipeline
	r.memory.Close()
	r.mu.Lock()
	r.closed = true
	shards := slices.Collect(maps.Values(r.shards))
	r.mu.Unlock()
	r.plain.pool.close()
	var closing sync.WaitGroup
	for _, s := range shards {
		s.pool.close()
		closing.Go(s.pipeline.close)
	}
	closing.Wait()
	r.dialer.watchdogs.Wait()
}

// ask sends a request on a pooled connection.
func (r *router) ask(ctx context.Context, p place, request *request) (wire.Reply, error) {
	return r.route(ctx, p, func(s *shard) (wire.Reply, error) { return s.pool.do(ctx, request) })
}

// ask sends a request on a pooled connection to the namespace's shard.
func (r remote) ask(ctx context.Context, request *request) (wire.Reply, error) {
	return r.router.ask(ctx, inNamespace(r.namespace), request)
}

// send puts a call on the pipeline of the namespace's shard.
func (r remote) send(ctx context.Context, build func() *call) (wire.Reply, error) {
	return r.route(ctx, func(s *shard) (wire.Reply, error) { return s.pipeline.do(ctx, build()) })
}

func (r remote) route(ctx context.Context, call func(*shard) (wire.Reply, error)) (wire.Reply, error) {
	return r.router.route(ctx, inNamespace(r.namespace), call)
}
