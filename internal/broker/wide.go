package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// In a shard of a wide namespace a [Guard] is that shard's slice, and refuses what belongs to another with
// [slice.ErrMisplaced]. Doors call [Guard.Whole] for the namespace itself, which any of its shards can serve.

// Slice is zero unless the broker keeps one of a wide namespace.
func (b *Broker) Slice() slice.Slice { return b.options.part.slice }

// Enter is [Broker.Locate] for a connection, which it deals to any shard of a wide namespace by its number.
func (b *Broker) Enter(namespace string, connection uint64) (id ShardID, here bool) {
	id, here = b.Locate(namespace)
	if ids := b.Placement().ShardsOf(namespace); !here && len(ids) > 1 {
		return b.Deal(ids, connection), false
	}
	return id, here
}

// Deal returns a connection's among the shards of a wide namespace, or the next one that is not away.
func (b *Broker) Deal(ids []ShardID, connection uint64) ShardID {
	own := int(connection % uint64(len(ids)))
	for step := range ids {
		if id := ids[(own+step)%len(ids)]; !b.host.IsAway(id) {
			return id
		}
	}
	return ids[own]
}

// EnterAs is [Broker.Enter] for a client whose connections must all meet in one shard.
func (b *Broker) EnterAs(namespace, client string) (id ShardID, here bool) {
	ids := b.Placement().ShardsOf(namespace)
	if len(ids) <= 1 {
		return b.Locate(namespace)
	}
	id = ids[slice.OfKey([]byte(client), len(ids))]
	return id, b.Keeps(id)
}

// IsWide reports whether the client has named a wide namespace, of which the guard has only a slice.
func (g Guard) IsWide() bool {
	own := &g.n.b.options.part
	return own.slice.IsWide() && g.n.name == own.namespace && !g.n.sliced
}

// Whole returns what the client has named: the guard itself, unless that [Guard.IsWide].
func (g Guard) Whole() api.Broker {
	if !g.IsWide() {
		return g
	}
	return g.widened()
}

// widened returns all of a wide namespace, as the guard's client may use it.
func (g Guard) widened() wide.Namespace {
	b := g.n.b
	s := wide.Slices{Name: g.n.name, Width: len(b.Placement().ShardsOf(g.n.name)), Home: -1, Memory: b.others.memory}
	if b.Slice().IsWide() {
		s.Width, s.Home = b.Slice().Width, b.Slice().Index
	}
	s.At = func(index int) wide.Slice { return g.sliceAt(slice.Slice{Index: index, Width: s.Width}) }
	s.Subscriber = g.subscribeToWhole
	return wide.New(s)
}

// subscribeToWhole has one slice keep the subscription, which hears them all.
func (g Guard) subscribeToWhole(ctx context.Context, config api.SubscribeConfig) (api.Subscription, error) {
	id, _ := g.n.b.Locate(g.n.name)
	if b, _ := g.n.b.Local(id); b != nil {
		g = b.Guard(g.who, g.n.name)
	}
	return g.Subscribe(ctx, config) // which without one refuses with the reason
}

// asOwner is for a look at all slices, which the client's own rights may not allow.
func (n namespace) asOwner() wide.Namespace { return n.b.Guard(n.b.auth.Owner(), n.name).widened() }

func (g Guard) sliceAt(s slice.Slice) wide.Slice {
	b, name := g.n.b, s.Name(g.n.name)
	id, here := b.Locate(name)
	if here || id == RootShard { // which has no slice, and says so
		own := b.Guard(g.who, name)
		own.n.published = g.n.published
		return own
	}
	switch other, err := b.Local(id); {
	case err != nil:
		return b.Guard(g.who, name) // which refuses each call with the reason
	case other != nil:
		theirs := other.Guard(g.who, name)
		theirs.n.published = g.n.published
		return theirs
	}
	return b.others.client(b.host, id, g.who).Namespace(name).(wide.Slice)
}

// SliceOfQueue implements [wide.Slice].
func (g Guard) SliceOfQueue(name string) wide.QueueSlice { return g.queue(name) }

// SliceOfTopic implements [wide.Slice].
func (g Guard) SliceOfTopic(name string) api.Topic { return g.topic(name) }

// IsRemote implements [wide.Slice].
func (Guard) IsRemote() bool { return false }

// Await implements [wide.QueueSlice].
func (q queueGuard) Await(ctx context.Context, consumer string, wait time.Duration) (ready bool, err error) {
	if consumer != "" {
		if err := q.q.b.checkName("consumer", consumer); err != nil {
			return false, err
		}
	}
	err = q.g.during(ctx, true, func() error { return q.checkConsume(ctx) }, func(ctx context.Context) error {
		if _, err := q.q.id(q.q.b.shard.Provisional(ctx)); err != nil {
			return err
		}
		ready, err = q.q.b.shard.Await(ctx, q.q.fullName(), consumer, wait)
		return err
	})
	return ready, err
}

// checkOwnPartition refuses one whose messages another slice has.
func (b *Broker) checkOwnPartition(topic string, partition int) error {
	if b.Slice().HasPartition(partition) {
		return nil
	}
	return slice.ErrMisplaced.Withf("partition %d of topic %q is in another shard of the namespace", partition, topic)
}
