package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// Namespace implements [api.Broker].
func (g Guard) Namespace(name string) api.Broker { return routed{guard: g.n.b.Guard(g.who, name)} }

// Namespaces implements [api.Broker].
func (g Guard) Namespaces(ctx context.Context) (names []string, err error) {
	rights, err := g.who.Rights()
	if err := cmp.Or(err, g.n.b.checkRoot()); err != nil {
		return nil, err
	}
	err = g.n.b.shard.Lookup(ctx, func(c machine.Catalog) error {
		names = append(c.Namespaces(), c.Placement().Namespaces()...)
		return nil
	})
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return name == api.SystemNamespace || (rights.Enter(name) != nil && !rights.Monitors())
	}), err
}

// NamespaceInfo implements [api.Broker].
func (g Guard) NamespaceInfo(ctx context.Context, name string) (info api.NamespaceInfo, err error) {
	g = g.n.b.Guard(g.who, name)
	_, err = g.watch()
	if err := cmp.Or(err, g.n.b.checkRoot(), g.n.checkName()); err != nil {
		return info, err
	}
	err = g.n.b.shard.Lookup(ctx, func(c machine.Catalog) error {
		id := c.Placement().Locate(g.n.name)
		if id == RootShard && c.Namespace(g.n.name).ID() == 0 {
			return api.ErrNotFound.Withf("namespace %q does not exist: create it, or check the name", g.n.name)
		}
		info = api.NamespaceInfo{Name: g.n.name, Placement: placementOf(c.Placement(), g.n.name), ShardIDs: []int{int(id)}}
		for i, id := range c.Placement().ShardsOf(g.n.name) {
			info.ShardIDs = append(info.ShardIDs[:i], int(id))
		}
		return nil
	})
	return info, err
}

func placementOf(m *placement.Map, namespace string) api.Placement {
	for _, id := range m.ShardsOf(namespace) {
		if s := m.Shard(id); s != nil {
			return api.Placement{Shards: max(s.Slice.Width, 1), Replicas: s.Replicas}
		}
	}
	return api.Placement{}
}

func checkPlacement(where api.Placement) error {
	switch {
	case where.Shards < 0 || where.Shards > slice.MaxWidth:
		return api.ErrInvalid.Withf("shards cannot be %d: give 1 for a shard of its own, up to %d for a wide namespace, or 0 to share shard 0", where.Shards, slice.MaxWidth)
	case where.Replicas != 0:
		return checkReplicas(where.Replicas)
	}
	return nil
}

func checkReplicas(replicas int) error {
	if replicas < 1 || replicas > placement.MaxReplicas {
		return api.ErrInvalid.Withf("replicas cannot be %d: give 1 to %d, of which 3 survive the loss of one node and 5 that of two", replicas, placement.MaxReplicas)
	}
	return nil
}

// CreateNamespace implements [api.Broker].
func (g Guard) CreateNamespace(ctx context.Context, name string, where api.Placement) error {
	b, n := g.n.b, g.n.b.Guard(g.who, name).n
	if err := cmp.Or(g.who.Administer("create a namespace"), b.checkRoot(), n.mayWrite(), b.checkPlainName("namespace", name), checkPlacement(where)); err != nil {
		return err
	}
	if where == (api.Placement{}) {
		op := &machine.CreateNamespaceOp{Namespace: machine.NamespaceRef{Name: name, Limit: b.options.Limits.Namespaces}}
		return b.shard.Do(n.audit(ctx, "namespace.create", name, ""), op)
	}
	if err := b.mayPlace(ctx, name); err != nil {
		return err
	}
	detail := fmt.Sprintf("shards=%d replicas=%d", max(where.Shards, 1), cmp.Or(where.Replicas, placement.DefaultReplicas))
	return b.host.CreateShards(n.audit(ctx, "namespace.create", name, detail), name, where)
}

// mayPlace tells why a namespace could not be given a shard, whatever the nodes.
func (b *Broker) mayPlace(ctx context.Context, name string) error {
	return b.shard.Read(ctx, func(v shard.View) error { return v.MayPlace(name, b.options.Limits.Namespaces) })
}

// DeleteNamespace implements [api.Broker].
func (g Guard) DeleteNamespace(ctx context.Context, name string) error {
	b := g.n.b
	if err := cmp.Or(g.who.Administer("delete a namespace"), b.checkRoot()); err != nil {
		return err
	}
	_, here := b.Locate(name)
	if name == api.DefaultNamespace && here { // with a shard it can be, and is then shard 0's again
		return api.ErrInvalid.Withf("the namespace %q cannot be deleted: delete its queues and topics instead", name)
	}
	doomed := b.Guard(g.who, name).n
	if err := cmp.Or(doomed.mayWrite(), b.checkPlainName("namespace", name)); err != nil {
		return err
	}
	if here {
		return b.shard.Do(doomed.audit(ctx, "namespace.delete", name, ""), &machine.DeleteNamespaceOp{Name: name})
	}
	var collecting sync.WaitGroup
	for _, id := range b.Placement().ShardsOf(name) {
		collecting.Go(func() { b.collectLastEvents(budget.With(ctx, nil), id) })
	}
	collecting.Wait()
	return b.host.DeleteShards(doomed.audit(ctx, "namespace.delete", name, ""), name)
}

// ChangePlacement stores the map as edit leaves it, unless that has changed nothing. If another change gets
// in between, edit is called again. It is for shard 0's leader.
func (b *Broker) ChangePlacement(ctx context.Context, edit func(*placement.Map) error) error {
	for {
		old := b.shard.Placement()
		next := old.Next()
		if err := edit(next); err != nil || next.Equal(old) {
			return err
		}
		err := b.shard.Do(ctx, &machine.PlaceOp{Map: *next, Limit: b.options.Limits.Namespaces})
		if machine.IsStale(err) {
			continue
		}
		b.displaceAll()
		return err
	}
}
