package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// keeper starts and drops the node's replicas, as the placement map says. It takes every step from
// what the map and the folders are now, so it goes on after any crash.
type keeper struct {
	// wake holds one token, which tells that the map has just been confirmed.
	wake chan struct{}
	// opened is set once it has tried to start all that the map has for the node.
	opened atomic.Bool

	mu sync.RWMutex
	// groups has all but shard 0's, and parked the folders that no group runs on.
	groups map[placement.ShardID]*group
	parked map[placement.ShardID]parkedFolder

	// listed belongs to its goroutine, and reports that parked has had all the folders of the start.
	listed bool
}

// parkedFolder is empty for one that has not been looked at.
type parkedFolder struct {
	// ownData marks one with data of no cluster: a single node's, restored or detached. It is never dropped.
	ownData bool
	// offered marks one of those that an operator has detached, so that it may replace a shard that has other nodes.
	offered bool
	problem error
}

// group returns nil unless the node has a part in a shard.
func (n *Node) group(id placement.ShardID) *group {
	if id == placement.Root {
		return n.root
	}
	n.keeper.mu.RLock()
	defer n.keeper.mu.RUnlock()
	return n.keeper.groups[id]
}

// groups returns all, in order.
func (n *Node) groups() []*group {
	n.keeper.mu.RLock()
	defer n.keeper.mu.RUnlock()
	all := slices.AppendSeq([]*group{n.root}, maps.Values(n.keeper.groups))
	slices.SortFunc(all, func(a, b *group) int { return cmp.Compare(a.shard, b.shard) })
	return all
}

func (k *keeper) parkedFolders() map[placement.ShardID]parkedFolder {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return maps.Clone(k.parked)
}

// set gives a shard a group or a parked folder, or with neither forgets it.
func (k *keeper) set(id placement.ShardID, g *group, folder *parkedFolder) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.groups == nil {
		k.groups, k.parked = map[placement.ShardID]*group{}, map[placement.ShardID]parkedFolder{}
	}
	delete(k.groups, id)
	delete(k.parked, id)
	if g != nil {
		k.groups[id] = g
	} else if folder != nil {
		k.parked[id] = *folder
	}
}

// followPlan is called each time that the controller has confirmed the map. It does not block.
func (n *Node) followPlan(transfers []balance.Transfer) {
	plan := n.plan()
	for _, g := range n.groups() {
		if s := plan.Shard(g.shard); s != nil {
			g.passOrder(s, transfers)
		} else if g.shard != placement.Root && g.shard <= plan.LastShard {
			g.deleted.Store(true)
			g.stop(nil)
		}
	}
	nudge(n.keeper.wake)
}

func (n *Node) keepReplicas() {
	// What the map said before the start is enough to run replicas, but not to drop any.
	for confirmed := false; ; confirmed = true {
		if plan := n.plan(); plan.IsUsed() && n.ControlCopy() != nil {
			n.keep(plan, confirmed)
		}
		select {
		case <-n.keeper.wake:
		case <-n.running.Done():
			return
		}
	}
}

func (n *Node) keep(plan *placement.Map, mayDrop bool) {
	k := &n.keeper
	if !k.listed {
		ids, err := datadir.Shards(n.root.disk)
		if err := errors.Join(err, datadir.FinishDiscards(n.root.disk)); err != nil {
			n.stop(err)
			return
		}
		for _, id := range ids {
			k.set(id, nil, new(parkedFolder))
		}
		k.listed = true
	}
	// A node that is being removed is left as it is, so that its folder could still be detached.
	me := plan.Node(n.config.ID)
	mayDrop = mayDrop && me != nil && me.State != placement.Removing

	var work errgroup.Group
	work.SetLimit(4)
	parked := k.parkedFolders()
	for _, s := range plan.Shards {
		if _, has := parked[s.ID]; n.group(s.ID) == nil && (has || s.IsHeldBy(n.config.ID)) {
			work.Go(func() error { return n.startGroup(&s) })
		}
	}
	for _, g := range n.groups() {
		if errors.Is(context.Cause(g.running), errStartAgain) {
			<-g.stopped
			k.set(g.shard, nil, &parkedFolder{problem: errFull(n.config.ID)})
		} else if s := plan.Shard(g.shard); g.deleted.Load() || (mayDrop && s != nil && (!s.IsHeldBy(n.config.ID) || s.Generation != g.generation)) {
			work.Go(func() error { return n.dropGroup(g, s) })
		}
	}
	for id, folder := range parked {
		if mayDrop && plan.Shard(id) == nil && id <= plan.LastShard && !folder.ownData {
			work.Go(func() error { return n.dropFolder(id) })
		}
	}
	if err := work.Wait(); err != nil {
		n.stop(err)
	}
	k.opened.Store(true)
	if !n.caughtUp.Load() {
		_ = n.Ready() // which notes it if it has, before any new replica could count
	}
}

// startGroup parks a folder that is damaged or lacks the room, and tries again the next time. Any other error stops the node.
func (n *Node) startGroup(s *placement.Shard) error {
	if n.running.Err() != nil {
		return nil
	}
	g := n.newGroup(s.ID, n.config.Broker.ForShard(n.root.disk, s, n.ControlCopy()))
	g.generation, g.disk = s.Generation, g.config.Broker.Disk
	runs, err := g.openShard(s)
	if runs {
		n.keeper.set(s.ID, g, nil)
		go g.run()
		return nil
	}
	g.die()
	switch {
	case err == nil && g.ownFormat != 0:
		offered, _ := disk.Exists(g.disk, datadir.FoundFile)
		n.keeper.set(s.ID, nil, &parkedFolder{ownData: true, offered: offered})
	case err == nil:
		return n.dropFolder(s.ID)
	case errors.Is(err, api.ErrDamaged), errors.Is(err, api.ErrInvalid), errors.Is(err, disk.ErrFull), errors.Is(err, api.ErrDiskFull):
		problem := fmt.Errorf("the replica in %s cannot be opened: %w", g.disk.Path("."), err)
		if n.keeper.parkedFolders()[s.ID].problem == nil {
			g.logger.Error("a replica cannot be opened, so the node goes on without it", "folder", g.disk.Path("."), "error", err)
		}
		n.keeper.set(s.ID, nil, &parkedFolder{problem: problem})
	default:
		return err
	}
	return nil
}

// groupName tells one generation of a shard from all others. It takes the place of a cluster's id in that group.
func (g *group) groupName() string {
	return fmt.Sprintf("%s/%d.%d", g.node.ClusterID(), g.shard, g.generation)
}

// openShard reports whether the group is to run. If not, and without an error, ownFormat tells whether its folder has data.
func (g *group) openShard(s *placement.Shard) (runs bool, err error) {
	l, err := openMetaStore(g.disk)
	if err != nil {
		return false, err
	}
	if l != nil && l.read().cluster == g.groupName() && l.read().node == g.config.ID {
		err = g.resume(l)
		return err == nil, err
	}
	if l != nil {
		if err := errors.Join(l.close(), g.setAside("the shard has been founded again from another folder")); err != nil {
			return false, err
		}
	}
	g.ownFormat, err = datadir.ReadFormat(g.disk, nil, format.Newest)
	if err == nil && g.ownFormat != 0 {
		err = datadir.CheckOwner(g.disk, s)
	}
	// If it were left, it could later replace what the shard has acknowledged since.
	if err == nil && g.ownFormat != 0 && s.Founder != g.config.ID && g.isServedElsewhere(s) {
		g.ownFormat, err = 0, g.setAside("the shard has a leader, and needs no restored or detached folder")
	}
	if err != nil || !s.IsHeldBy(g.config.ID) || (g.ownFormat != 0 && s.Founder != g.config.ID) {
		return false, err
	}
	err = datadir.MakeShard(g.node.root.disk, s.ID, s.Keeps())
	return err == nil, err
}

func (g *group) isServedElsewhere(s *placement.Shard) bool {
	others := g.node.addressesOf(s.Holders())
	delete(others, g.config.ID)
	for _, a := range g.askAll(g.running, others) {
		if a.err == nil && a.Serving && a.Cluster == g.groupName() {
			return true
		}
	}
	return false
}

// setAside keeps a folder that is not the shard's group's, since it may have what that lacks.
func (g *group) setAside(reason string) error {
	d, dir := g.node.root.disk, datadir.ShardDir(g.shard)
	aside := fmt.Sprintf("%s.replaced-%s", dir, g.node.processID[:6])
	for n := 2; ; n++ {
		if taken, err := disk.Exists(d, aside); !taken || err != nil {
			break
		}
		aside = fmt.Sprintf("%s.replaced-%s-%d", dir, g.node.processID[:6], n)
	}
	g.logger.Warn("a shard's folder is set aside: delete it once nothing is missed", "reason", reason, "folder", d.Path(aside))
	return errors.Join(d.Rename(dir, aside), d.SyncDir(path.Dir(dir)))
}

// dropGroup ends the node's part in a shard that is deleted, kept elsewhere, or founded again. The record may be nil.
func (n *Node) dropGroup(g *group, s *placement.Shard) error {
	m := g.member.Load()
	replaced := s != nil && s.Generation != g.generation
	switch {
	case g.deleted.Load() || replaced:
	case g.shard == placement.Root && g.broker() == nil:
		return nil
	case m != nil && !g.isNeedless(m):
		return nil
	case g.shard == placement.Root:
		g.restartRaft(m, func() error { return g.discard(m) })
		return nil
	}
	g.stop(nil)
	<-g.stopped
	n.keeper.set(g.shard, nil, new(parkedFolder))
	switch {
	case g.err != nil && !errors.Is(g.err, disk.ErrFull):
		return g.err
	case replaced: // and the next round sees to its folder
		return nil
	}
	g.logger.Info("dropping this node's replica, which the shard no longer needs", "namespace_deleted", g.deleted.Load())
	return n.dropFolder(g.shard)
}

// dropFolder leaves one that has data of its own.
func (n *Node) dropFolder(id placement.ShardID) error {
	d := disk.Sub(n.root.disk, datadir.ShardDir(id))
	joined, err := disk.Exists(d, datadir.ClusterFile)
	hasData, dataErr := disk.Exists(d, datadir.FormatFile)
	if err := errors.Join(err, dataErr); err != nil {
		return err
	}
	if hasData && !joined {
		n.keeper.set(id, nil, &parkedFolder{ownData: true})
		return nil
	}
	if err := datadir.Discard(n.root.disk, datadir.ShardDir(id)); err != nil {
		return err
	}
	n.keeper.set(id, nil, nil)
	return nil
}

// isNeedless reports whether the leader has removed this replica, and a majority of the others has all of it.
func (g *group) isNeedless(m *member) bool {
	answers := g.askMembers(g.running)
	for _, a := range answers {
		if a.err == nil && a.Serving && a.Peers[g.config.ID] != "" {
			return false
		}
	}
	return g.othersHold(m.replica.Journal().Last(), answers)
}
