package broker

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/machine"
)

// residents are the connections that stay in one namespace of shard 0. While that does not exist, or
// is the empty default one, it can be given a shard of its own, and they must then connect again.
type residents struct {
	mu  sync.Mutex
	all map[*resident]struct{}

	sweeping sync.Mutex
	swept    ShardID // the newest that displaceAll has seen
}

type resident struct {
	namespace string
	end       func(reason error)
}

// Reside calls end if another shard comes to keep the namespace, until leave is called. It must not
// block, and must be safe twice and after leave.
func (b *Broker) Reside(namespace string, end func(reason error)) (leave func()) {
	if !b.isRoot() { // the others close with their namespaces
		return func() {}
	}
	rs, r := &b.residents, &resident{b.namespace(namespace).name, end}
	rs.mu.Lock()
	if rs.all == nil {
		rs.all = map[*resident]struct{}{}
	}
	rs.all[r] = struct{}{}
	rs.mu.Unlock()
	b.displace(r) // only now, so that no change can fall in between
	return func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		delete(rs.all, r)
	}
}

func (b *Broker) displace(r *resident) {
	if id, here := b.Locate(r.namespace); !here {
		r.end(machine.ErrElsewhere(r.namespace, id))
	}
}

// displaceAll ends the residents and the subscriptions whose namespaces have been given shards: they would hear nothing more.
func (b *Broker) displaceAll() {
	if !b.isRoot() {
		return
	}
	b.residents.sweeping.Lock()
	defer b.residents.sweeping.Unlock()
	m := b.shard.Placement()
	if m.LastShard == b.residents.swept {
		return
	}
	for _, s := range m.Shards {
		if s.ID > b.residents.swept {
			b.live.End(s.Namespace, machine.ErrElsewhere(s.Namespace, s.ID))
		}
	}
	b.residents.swept = m.LastShard
	b.residents.mu.Lock()
	all := slices.Collect(maps.Keys(b.residents.all))
	b.residents.mu.Unlock()
	for _, r := range all {
		b.displace(r)
	}
}

// CheckEntry judges the client's right to the namespace, and its name. Any shard's broker can tell.
func (g Guard) CheckEntry() error { return cmp.Or(g.MayEnter(), g.n.checkName()) }
