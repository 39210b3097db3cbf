// Package balance decides which nodes keep and lead each shard. It reads a survey of the cluster and
// edits a placement map. It has no clock, and talks to nobody.
//
// # Guarantees
//
//   - A shard has one move at a time. A move adds a replica before it removes one, unless a node is being removed.
//   - A replica goes only to a node that is up and has the room, and to a zone of its own where there is one.
//   - Repeated steps come to rest, with no node keeping or leading two shards more than one that could take one over.
//   - A request that would leave a shard without a majority, or a disk without room, is refused by name.
package balance

import (
	"cmp"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// Survey is what the nodes have last said of themselves.
type Survey struct {
	Nodes  map[string]Node
	Shards map[placement.ShardID]Shard
}

// Node is how one is.
type Node struct {
	// Up reports that it answers. If not, it has been silent for Absent.
	Up     bool
	Absent time.Duration
	// Steady reports that it has been up for a while, and that its disk is sound and not slow.
	Steady bool
	// Free is what its disk has left, and Reserve its min_free.
	Free, Reserve int64
}

// Shard is how one is.
type Shard struct {
	// Leader is empty unless one serves. Voters and Members are its own view, and Settled reports that this is committed.
	Leader          string
	Voters, Members []string
	Settled         bool
	// Calm reports that the lead has neither changed nor been asked to for a while.
	Calm bool
	// Leaderless is for how long none has served.
	Leaderless time.Duration
	// Barred reports that one of its nodes may not join, because too few of the others have its data.
	Barred bool
	// Sound are the nodes whose replicas are whole, and OwnData those with a folder of no cluster, from which it may be founded.
	Sound, OwnData []string
	Bytes          int64
}

const (
	// RebuildAfter is how long a node may be away before its replicas are rebuilt on others.
	RebuildAfter = 10 * time.Minute
	// abandonAfter is the same for a node that a replica is moving to, and repickAfter for one of a shard that is being created.
	abandonAfter, repickAfter = time.Minute, 5 * time.Second
	// maxIncoming bounds the moves to one node that are started without being asked for.
	maxIncoming = 2
)

// layout is a map that is being edited, with each node's load as it will be once all moves have ended.
type layout struct {
	*placement.Map
	survey Survey
	load   map[string]*load
	active int // counts the nodes that are to keep replicas, up or not
}

type load struct {
	// shards leaves out shard 0, which is placed by a rule of its own.
	shards, incoming     int
	bytes, incomingBytes int64
}

func newLayout(m *placement.Map, survey Survey) *layout {
	l := &layout{Map: m, survey: survey, load: map[string]*load{}}
	for _, n := range m.Nodes {
		l.load[n.ID] = new(load)
		if n.State == placement.Active {
			l.active++
		}
	}
	for i := range m.Shards {
		for _, node := range m.Shards[i].Nodes {
			l.count(&m.Shards[i], node, +1)
		}
	}
	return l
}

func (l *layout) count(s *placement.Shard, node string, sign int) {
	load, facts := l.load[node], l.survey.Shards[s.ID]
	if s.ID != placement.Root {
		load.shards += sign
	}
	load.bytes += int64(sign) * facts.Bytes
	if facts.Leader != "" && !slices.Contains(facts.Voters, node) {
		load.incoming, load.incomingBytes = load.incoming+sign, load.incomingBytes+int64(sign)*facts.Bytes
	}
}

// add makes a node one of those that are to keep a shard.
func (l *layout) add(s *placement.Shard, node string) {
	s.Nodes, s.Leaving = with(s.Nodes, node), without(s.Leaving, node)
	l.count(s, node, +1)
}

// release has a node keep a shard only until it is no longer needed.
func (l *layout) release(s *placement.Shard, node string) {
	s.Nodes, s.Leaving = without(s.Nodes, node), with(s.Leaving, node)
	l.count(s, node, -1)
}

func with(sorted []string, node string) []string {
	i, _ := slices.BinarySearch(sorted, node)
	return slices.Insert(slices.Clone(sorted), i, node)
}

func without(nodes []string, node string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(other string) bool { return other == node })
}

func majority(voters int) int { return voters/2 + 1 }

// Wanted returns how many replicas a shard should have, with the nodes that there are.
func Wanted(m *placement.Map, s *placement.Shard) int {
	active := 0
	for _, n := range m.Nodes {
		if n.State == placement.Active {
			active++
		}
	}
	return min(cmp.Or(s.Replicas, placement.RootReplicas), active)
}

func (l *layout) wanted(s *placement.Shard) int {
	return max(min(cmp.Or(s.Replicas, placement.RootReplicas), l.active), 1)
}

// isMoving reports whether a shard's members are not known to be as the map has them.
func (l *layout) isMoving(s *placement.Shard) bool {
	facts := l.survey.Shards[s.ID]
	return s.State != placement.Ready || s.Founder != "" || len(s.Leaving) > 0 || facts.Leader == "" || !slices.Equal(s.Nodes, facts.Voters)
}

// room is what a node would have left above its reserve, with a shard more.
func (l *layout) room(node string, s *placement.Shard) int64 {
	facts := l.survey.Nodes[node]
	return facts.Free - facts.Reserve - l.load[node].incomingBytes - l.survey.Shards[s.ID].Bytes
}

// canTake reports whether a node could be given a replica now.
func (l *layout) canTake(n placement.Node, s *placement.Shard) bool {
	return n.State == placement.Active && l.survey.Nodes[n.ID].Up && !s.IsHeldBy(n.ID) && l.room(n.ID, s) > 0 &&
		(s.ID == placement.Root || l.load[n.ID].shards < placement.MaxPerNode)
}

// sharers counts the others of a shard's nodes that are in a node's zone, leaving one out.
func (l *layout) sharers(s *placement.Shard, node, except string) (count int) {
	zone := l.Node(node).Zone
	for _, other := range s.Nodes {
		if zone != "" && other != node && other != except && l.Node(other).Zone == zone {
			count++
		}
	}
	return count
}

// compareFor sorts nodes by how well they suit a shard in place of one, which may be empty: by zone, and then the emptiest first.
func (l *layout) compareFor(s *placement.Shard, replaced string) func(a, b string) int {
	return func(a, b string) int {
		return cmp.Or(
			cmp.Compare(l.sharers(s, a, replaced), l.sharers(s, b, replaced)),
			cmp.Compare(l.load[a].shards, l.load[b].shards), cmp.Compare(l.load[a].bytes, l.load[b].bytes), cmp.Compare(a, b),
		)
	}
}

// target returns the best node for a shard in place of one, of those that are acceptable, or "".
func (l *layout) target(s *placement.Shard, replaced string, acceptable func(node string) bool) (best string) {
	compare := l.compareFor(s, replaced)
	for _, n := range l.Nodes {
		if l.canTake(n, s) && acceptable(n.ID) && (best == "" || compare(n.ID, best) < 0) {
			best = n.ID
		}
	}
	return best
}

func anyNode(string) bool { return true }

// fill gives a shard that is about to be founded as many nodes as it should have and can get.
func (l *layout) fill(s *placement.Shard) {
	for len(s.Nodes) < l.wanted(s) {
		node := l.target(s, "", anyNode)
		if node == "" {
			return
		}
		l.add(s, node)
	}
}
