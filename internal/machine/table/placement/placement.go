// Package placement is the map of a broker's shards: which namespace each keeps, and on which nodes.
//
// Shard 0 stores the map beside the accounts. A map that has been stored never changes, so
// it can be read without a lock. A change edits a [Map.Next] of it, which then takes its place.
package placement

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// ShardID is never used twice.
type ShardID uint32

// Root is shard 0: the data folder itself, with the accounts, this map, and every namespace that the map does not name.
const Root ShardID = 0

// Lost stands for the shard of a slice that the map lacks, as after a repair.
const Lost ShardID = math.MaxUint32

const (
	// DefaultReplicas is for a namespace's shard.
	DefaultReplicas = 3
	// RootReplicas is the most that shard 0 gets unless it is told.
	RootReplicas = 5
	// MaxReplicas bounds those of one shard.
	MaxReplicas = 7
	// MaxPerNode bounds the replicas on one node, beside shard 0's.
	MaxPerNode = 64
)

// Map has no shards and no nodes until it is first stored. A broker that runs alone has no nodes.
type Map struct {
	// Version counts the changes.
	Version uint64
	// Cluster is the one that the nodes are of. A folder that is restored or detached still has another's.
	Cluster   string
	LastShard ShardID
	// Nodes and Shards are sorted by id.
	Nodes  []Node
	Shards []Shard

	// byNamespace has the shards of each namespace, in the order of their slices, and the shard of each slice by its name.
	byNamespace map[string][]ShardID
}

// Node is a member of the cluster.
type Node struct {
	ID, Address, Zone string
	State             NodeState
}

// NodeState says whether a node is to keep replicas.
type NodeState uint8

// The states of a node.
const (
	Active NodeState = iota
	// Draining gives up each replica once another node has a copy.
	Draining
	// Removing gives them up at once, and then leaves the map.
	Removing
)

// Shard is where one is kept.
type Shard struct {
	ID        ShardID
	Namespace string
	// Slice is zero unless the namespace is wide.
	Slice slice.Slice
	State ShardState
	// Replicas is how many it should have. Zero, for shard 0, means all nodes up to [RootReplicas].
	Replicas int
	// Nodes are to keep it, and Leaving do so until those all vote. Both are sorted.
	Nodes, Leaving []string
	// Founder, unless empty, is the node that is to start its Raft group. Generation counts such starts.
	Founder    string
	Generation uint32
	// Pinned keeps the balancer from moving its replicas.
	Pinned bool
}

// ShardState says whether a shard is served.
type ShardState uint8

// The states of a shard.
const (
	Ready ShardState = iota
	// Creating has no data yet, so it may be started from an empty folder.
	Creating
	// Deleting waits for a broker that runs alone to remove its folder.
	Deleting
)

// Code lists the fields, as they are stored and journalled.
func (m *Map) Code(c *codec.Coder) {
	codec.Uint(c, &m.Version)
	codec.String(c, &m.Cluster)
	codec.Uint(c, &m.LastShard)
	codec.Slice(c, &m.Nodes, func(c *codec.Coder, n *Node) { codec.Nested(c, n.code) })
	codec.Slice(c, &m.Shards, func(c *codec.Coder, s *Shard) { codec.Nested(c, s.code) })
}

func (n *Node) code(c *codec.Coder) {
	codec.String(c, &n.ID)
	codec.String(c, &n.Address)
	codec.String(c, &n.Zone)
	codec.Uint(c, &n.State)
}

func (s *Shard) code(c *codec.Coder) {
	codec.Uint(c, &s.ID)
	codec.String(c, &s.Namespace)
	codec.Uint(c, &s.State)
	codec.Int(c, &s.Replicas)
	codec.Slice(c, &s.Nodes, codec.String)
	codec.Slice(c, &s.Leaving, codec.String)
	codec.String(c, &s.Founder)
	codec.Uint(c, &s.Generation)
	codec.Bool(c, &s.Pinned)
	codec.Int(c, &s.Slice.Index)
	codec.Int(c, &s.Slice.Width)
}

// Clone shares nothing with m, and has no index until it is [Map.Sealed].
func (m *Map) Clone() *Map {
	clone := &Map{Version: m.Version, Cluster: m.Cluster, LastShard: m.LastShard, Nodes: slices.Clone(m.Nodes), Shards: slices.Clone(m.Shards)}
	for i := range clone.Shards {
		s := &clone.Shards[i]
		s.Nodes, s.Leaving = slices.Clone(s.Nodes), slices.Clone(s.Leaving)
	}
	return clone
}

// Next returns a copy to edit, which has shard 0 and the next version.
func (m *Map) Next() *Map {
	next := m.Clone()
	next.Version++
	if len(next.Shards) == 0 {
		next.Shards = []Shard{{ID: Root}}
	}
	return next
}

// Sealed returns a copy that can be asked for namespaces.
func (m *Map) Sealed() *Map {
	sealed := m.Clone()
	sealed.byNamespace = make(map[string][]ShardID, len(m.Shards))
	for _, s := range m.Shards {
		if s.ID == Root {
			continue
		}
		if sealed.byNamespace[s.Namespace] == nil {
			sealed.byNamespace[s.Namespace] = slices.Repeat([]ShardID{Lost}, max(s.Slice.Width, 1))
		}
		sealed.byNamespace[s.Namespace][s.Slice.Index] = s.ID
		sealed.byNamespace[s.Keeps()] = []ShardID{s.ID}
	}
	return sealed
}

// Equal ignores the version.
func (m *Map) Equal(other *Map) bool {
	a, b := *m, *other
	a.Version, b.Version = 0, 0
	return string(codec.Encode(nil, a.Code)) == string(codec.Encode(nil, b.Code))
}

// IsUsed reports whether the map has been stored. Until then, shard 0 is all there is, on every node.
func (m *Map) IsUsed() bool { return m.Version > 0 }

// Locate returns the shard that keeps a namespace or a slice, or would. Of a wide namespace it is the first.
func (m *Map) Locate(namespace string) ShardID {
	if ids := m.ShardsOf(namespace); ids != nil {
		return ids[0]
	}
	return Root
}

// ShardsOf returns those of a namespace by the index of their slices, or nil if it is shard 0's. The list must not be changed.
func (m *Map) ShardsOf(namespace string) []ShardID {
	if len(m.byNamespace) == 0 {
		return nil
	}
	return m.byNamespace[cmp.Or(namespace, api.DefaultNamespace)]
}

// Keeps returns the name of the shard's namespace, or of its slice of a wide one.
func (s *Shard) Keeps() string { return s.Slice.Name(s.Namespace) }

// Namespaces names those that have a shard of their own.
func (m *Map) Namespaces() (names []string) {
	for _, s := range m.Shards {
		if s.ID != Root {
			names = append(names, s.Namespace)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m *Map) findShard(id ShardID) (int, bool) {
	return slices.BinarySearchFunc(m.Shards, id, func(s Shard, id ShardID) int { return cmp.Compare(s.ID, id) })
}

// Shard returns nil if there is none with that id.
func (m *Map) Shard(id ShardID) *Shard {
	if i, found := m.findShard(id); found {
		return &m.Shards[i]
	}
	return nil
}

// AddShard gives it the next id, unless it has one.
func (m *Map) AddShard(s Shard) *Shard {
	s.ID = cmp.Or(s.ID, m.LastShard+1)
	i, _ := m.findShard(s.ID)
	m.Shards, m.LastShard = slices.Insert(m.Shards, i, s), max(m.LastShard, s.ID)
	return &m.Shards[i]
}

// Planned returns the shards that a new namespace is to have, which have no ids yet.
func Planned(namespace string, where api.Placement) []Shard {
	shards := make([]Shard, max(where.Shards, 1))
	for i := range shards {
		shards[i] = Shard{Namespace: namespace, State: Creating, Replicas: cmp.Or(where.Replicas, DefaultReplicas)}
		if len(shards) > 1 {
			shards[i].Slice = slice.Slice{Index: i, Width: len(shards)}
		}
	}
	return shards
}

// DeleteShard does nothing if there is none with that id.
func (m *Map) DeleteShard(id ShardID) {
	m.Shards = slices.DeleteFunc(m.Shards, func(s Shard) bool { return s.ID == id })
}

func (m *Map) findNode(id string) (int, bool) {
	return slices.BinarySearchFunc(m.Nodes, id, func(n Node, id string) int { return cmp.Compare(n.ID, id) })
}

// Node returns nil if there is none with that id.
func (m *Map) Node(id string) *Node {
	if i, found := m.findNode(id); found {
		return &m.Nodes[i]
	}
	return nil
}

// EnsureNode returns the one with that id, and adds it if need be.
func (m *Map) EnsureNode(id string) *Node {
	i, found := m.findNode(id)
	if !found {
		m.Nodes = slices.Insert(m.Nodes, i, Node{ID: id})
	}
	return &m.Nodes[i]
}

// Holders are the nodes that have a replica, or are to get one.
func (s *Shard) Holders() []string { return slices.Concat(s.Nodes, s.Leaving) }

// IsHeldBy reports whether a node is among those. The shard may be nil.
func (s *Shard) IsHeldBy(node string) bool {
	return s != nil && (slices.Contains(s.Nodes, node) || slices.Contains(s.Leaving, node))
}

// Describe returns how the shard is named in messages.
func (s *Shard) Describe() string {
	if s.ID == Root {
		return "shard 0"
	}
	return fmt.Sprintf("shard %d (namespace %q)", s.ID, s.Namespace)
}

// Unserved returns why a shard takes no calls, whichever nodes are up, or nil.
func (m *Map) Unserved(id ShardID) error {
	switch s := m.Shard(id); {
	case id == Root:
		return nil
	case s == nil || s.State == Deleting:
		return ErrDeleted(id)
	case s.State == Creating:
		return api.ErrUnavailable.Withf("%s is being created: try again", s.Describe())
	}
	return nil
}

// ErrDeleted is what the calls of a shard get once it is deleted.
func ErrDeleted(id ShardID) error {
	return api.ErrUnavailable.Withf("shard %d has been deleted with its namespace: connect again", id)
}
