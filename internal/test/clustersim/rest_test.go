package clustersim

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// checkRest returns what a cluster with shards has left to do. The cheap checks come first.
func (w *world) checkRest() error {
	m := w.newestMap()
	for _, check := range []func(*placement.Map) error{w.checkMap, checkEvenReplicas, w.checkEvenLeaders, w.checkFolders, w.checkStatus} {
		if err := check(m); err != nil {
			return fmt.Errorf("%w, in %+v", err, *m)
		}
	}
	return nil
}

func activeNodes(m *placement.Map) (ids []string) {
	for _, n := range m.Nodes {
		if n.State == placement.Active {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// checkMap compares it with what the operator has asked for.
func (w *world) checkMap(m *placement.Map) error {
	members, spaces, active := w.currentMembers(), w.currentSpaces(), activeNodes(m)
	if w.wide != nil {
		spaces = append(spaces, w.wide.parts...)
	}
	if len(m.Nodes) != len(members) || slices.ContainsFunc(members, func(h *host) bool { return m.Node(h.id) == nil || m.Node(h.id).Zone != h.zone }) {
		return fmt.Errorf("the nodes are not %s", names(members))
	}
	if len(m.Shards) != len(spaces) || slices.ContainsFunc(spaces, func(s *space) bool { return m.Locate(s.namespace) != s.shard }) {
		return errors.New("the shards are not those that were created")
	}
	for _, s := range m.Shards {
		isDrained := func(id string) bool { return !slices.Contains(active, id) }
		if len(s.Leaving) > 0 || slices.ContainsFunc(s.Nodes, isDrained) || len(s.Nodes) != min(cmp.Or(s.Replicas, placement.RootReplicas), len(active)) {
			return fmt.Errorf("shard %d is not where it should be", s.ID)
		}
	}
	return nil
}

// checkEvenReplicas looks for a move that would use more zones or, with as many, even out the nodes.
func checkEvenReplicas(m *placement.Map) error {
	kept := map[string]int{}
	for _, s := range m.Shards[1:] {
		for _, id := range s.Nodes {
			kept[id]++
		}
	}
	for _, s := range m.Shards {
		for _, from := range s.Nodes {
			rest := withoutOne(slices.Clone(s.Nodes), from)
			for _, to := range activeNodes(m) {
				gain := inZoneOf(m, from, rest) - inZoneOf(m, to, rest)
				evens := s.ID != placement.Root && kept[from] >= kept[to]+2
				if !s.Pinned && !s.IsHeldBy(to) && (gain > 0 || (gain == 0 && evens)) {
					return fmt.Errorf("shard %d should move from %s to %s", s.ID, from, to)
				}
			}
		}
	}
	return nil
}

func inZoneOf(m *placement.Map, node string, others []string) (count int) {
	for _, other := range others {
		if zone := m.Node(node).Zone; zone != "" && m.Node(other).Zone == zone {
			count++
		}
	}
	return count
}

func (w *world) checkEvenLeaders(m *placement.Map) error {
	leaderOf, led := map[broker.ShardID]string{}, map[string]int{}
	for _, s := range m.Shards[1:] {
		leaders := w.leadersOf(s.ID)
		if len(leaders) != 1 {
			return fmt.Errorf("shard %d has %d leaders", s.ID, len(leaders))
		}
		leaderOf[s.ID] = leaders[0].host.id
		led[leaders[0].host.id]++
	}
	for _, s := range m.Shards[1:] {
		for _, id := range s.Nodes {
			if led[leaderOf[s.ID]] >= led[id]+2 {
				return fmt.Errorf("%s should hand shard %d over to %s", leaderOf[s.ID], s.ID, id)
			}
		}
	}
	return nil
}

// checkFolders finds any that the map does not list, and any that is missing.
func (w *world) checkFolders(m *placement.Map) error {
	for _, h := range w.currentMembers() {
		var want []string
		for _, s := range m.Shards[1:] {
			if s.IsHeldBy(h.id) {
				want = append(want, path.Base(datadir.ShardDir(s.ID)))
			}
		}
		var d disk.Disk
		w.locked(func() { d = h.disk })
		got, err := disk.Names(d, datadir.ShardsDir)
		slices.Sort(got)
		slices.Sort(want)
		if err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("node %s has the folders %q, and not %q", h.id, got, want))
		}
		if node := w.node(h); node == nil || (node.Broker() != nil) != m.Shards[0].IsHeldBy(h.id) {
			return fmt.Errorf("node %s does not keep shard 0 as the map says", h.id)
		}
	}
	return nil
}

// checkStatus also proves that the run has kept track of the voters.
func (w *world) checkStatus(m *placement.Map) error {
	node := w.node(w.elected.Load())
	if node == nil {
		return errNoLeader
	}
	status, err := node.Status(w.running)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range status.Shards {
		id := broker.ShardID(s.ID)
		if s.Leader == "" || len(s.Moves) > 0 || s.Problem != "" || m.Shard(id) == nil || !slices.Equal(s.Replicas, m.Shard(id).Nodes) {
			return fmt.Errorf("the status has %+v", s)
		}
		if !slices.ContainsFunc(w.votersOf(id), func(voters []*host) bool { return names(voters) == strings.Join(s.Replicas, "") }) {
			return fmt.Errorf("no log has told of the voters of %+v", s)
		}
	}
	return nil
}
