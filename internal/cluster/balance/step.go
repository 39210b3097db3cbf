package balance

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// Step notes in a map what has been done, and starts the moves that are due.
func Step(m *placement.Map, survey Survey) {
	l := newLayout(m, survey)
	for _, id := range l.shardIDs() {
		if s := l.Shard(id); survey.Shards[id].Leader == "" {
			l.found(s)
		} else {
			l.advance(s)
		}
	}
	for i := range l.Shards {
		if s := &l.Shards[i]; !l.isMoving(s) {
			l.mend(s)
		}
	}
	l.evenOut()
	l.Nodes = slices.DeleteFunc(l.Nodes, func(n placement.Node) bool {
		return n.State == placement.Removing && !slices.ContainsFunc(l.Shards, func(s placement.Shard) bool { return s.IsHeldBy(n.ID) })
	})
}

func (l *layout) shardIDs() (ids []placement.ShardID) {
	for _, s := range l.Shards {
		ids = append(ids, s.ID)
	}
	return ids
}

// found sees to a shard that has no leader, and may never get one by itself.
func (l *layout) found(s *placement.Shard) {
	facts := l.survey.Shards[s.ID]
	isAway := func(node string) bool {
		return l.survey.Nodes[node].Absent >= repickAfter || l.Node(node).State == placement.Removing
	}
	// A folder was emptied before the others had their copies.
	isStuck := facts.Barred && facts.Leaderless >= repickAfter
	switch {
	case s.ID == placement.Root:
	case s.State == placement.Creating && (isStuck || len(s.Nodes) == 0 || slices.ContainsFunc(s.Holders(), isAway)):
		l.createAgain(*s)
	case s.Founder == "" && len(facts.OwnData) > 0 && len(facts.Sound) < majority(len(s.Nodes)):
		// A folder that was restored, detached or a single node's takes the place of all that there was.
		for _, node := range s.Nodes {
			l.count(s, node, -1)
		}
		s.Nodes, s.Leaving, s.Founder, s.Generation = nil, nil, facts.OwnData[0], s.Generation+1
		l.add(s, s.Founder)
		l.fill(s)
	}
}

// createAgain gives the namespace a new id too, so that all nodes drop what they have begun.
func (l *layout) createAgain(old placement.Shard) {
	for _, node := range old.Nodes {
		l.count(&old, node, -1)
	}
	if l.create(old) == nil {
		l.DeleteShard(old.ID)
		return
	}
	for _, node := range old.Nodes {
		l.count(&old, node, +1)
	}
}

// advance follows a move that is under way, and calls off one that cannot end.
func (l *layout) advance(s *placement.Shard) {
	facts := l.survey.Shards[s.ID]
	s.State, s.Founder = placement.Ready, ""
	for _, node := range s.Nodes {
		n := l.survey.Nodes[node]
		if slices.Contains(facts.Voters, node) || (l.Node(node).State == placement.Active && n.Absent < abandonAfter && (!n.Up || n.Free >= n.Reserve)) {
			continue
		}
		back := slices.IndexFunc(s.Leaving, func(leaving string) bool {
			return slices.Contains(facts.Voters, leaving) && l.Node(leaving).State != placement.Removing
		})
		if back >= 0 {
			l.add(s, s.Leaving[back])
		}
		l.release(s, node)
	}
	if facts.Settled {
		s.Leaving = slices.DeleteFunc(s.Leaving, func(node string) bool { return !slices.Contains(facts.Members, node) })
	}
}

// mend starts the move that a shard needs, if any: off a node that is going or gone, or to the number of replicas that it should have.
func (l *layout) mend(s *placement.Shard) {
	isFree := func(node string) bool { return l.load[node].incoming < maxIncoming }
	going := slices.IndexFunc(s.Nodes, func(node string) bool {
		return l.Node(node).State != placement.Active || l.survey.Nodes[node].Absent >= RebuildAfter
	})
	switch {
	case len(s.Nodes) > l.wanted(s):
		l.release(s, l.leastNeeded(s))
	case going >= 0:
		from := s.Nodes[going]
		if to := l.target(s, from, anyNode); to != "" && isFree(to) {
			l.move(s, from, to)
		}
	case len(s.Nodes) < l.wanted(s):
		if to := l.target(s, "", anyNode); to != "" && isFree(to) {
			l.add(s, to)
		}
	}
}

func (l *layout) move(s *placement.Shard, from, to string) {
	l.release(s, from)
	l.add(s, to)
}

// leastNeeded returns the node that a shard with too many can best do without.
func (l *layout) leastNeeded(s *placement.Shard) string {
	facts := l.survey.Shards[s.ID]
	rank := func(node string) int {
		switch {
		case l.Node(node).State != placement.Active:
			return 3
		case !slices.Contains(facts.Sound, node):
			return 2
		case node != facts.Leader:
			return 1
		}
		return 0
	}
	compare := l.compareFor(s, "")
	return slices.MaxFunc(s.Nodes, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), compare(a, b)) })
}

// evenOut starts the moves that no shard needs, but that spread them better.
func (l *layout) evenOut() {
	for {
		var best *optionalMove
		for i := range l.Shards {
			if move := l.bestMoveOf(&l.Shards[i]); move != nil && (best == nil || move.beats(best)) {
				best = move
			}
		}
		if best == nil {
			return
		}
		l.move(best.shard, best.from, best.to)
	}
}

// optionalMove has what it gains, the most important first.
type optionalMove struct {
	shard    *placement.Shard
	from, to string
	// zones counts the replicas that no longer share one.
	zones int
	// relief is 1 if it makes room on a disk that is nearly full.
	relief int
	// shards is how many more from has than to, and bytes by how much their sizes come closer.
	shards int
	bytes  int64
}

func (m *optionalMove) beats(other *optionalMove) bool {
	return cmp.Or(cmp.Compare(m.zones, other.zones), cmp.Compare(m.relief, other.relief), cmp.Compare(m.shards, other.shards), cmp.Compare(m.bytes, other.bytes)) > 0
}

// bestMoveOf returns nil unless the shard is well, and would be better off elsewhere.
func (l *layout) bestMoveOf(s *placement.Shard) (best *optionalMove) {
	facts := l.survey.Shards[s.ID]
	if s.Pinned || l.isMoving(s) || len(s.Nodes) != l.wanted(s) || len(facts.Sound) < len(s.Nodes) {
		return nil
	}
	// A node gets such a replica only with ample room, so that it is not soon moved off again.
	isWelcoming := func(node string) bool {
		n := l.survey.Nodes[node]
		return n.Steady && l.room(node, s) > 3*n.Reserve
	}
	for _, from := range s.Nodes {
		to := l.target(s, from, isWelcoming)
		if to == "" || l.load[to].incoming >= maxIncoming {
			continue
		}
		gap := l.load[from].bytes - l.load[to].bytes
		move := &optionalMove{shard: s, from: from, to: to, zones: l.sharers(s, from, "") - l.sharers(s, to, from), bytes: abs(gap) - abs(gap-2*facts.Bytes)}
		if n := l.survey.Nodes[from]; n.Free < 2*n.Reserve && facts.Bytes > n.Reserve/4 {
			move.relief = 1
		}
		if s.ID != placement.Root {
			move.shards = l.load[from].shards - l.load[to].shards
		}
		worthwhile := move.zones > 0 || (move.zones == 0 && (move.relief > 0 || move.shards >= 2))
		if worthwhile && (best == nil || move.beats(best)) {
			best = move
		}
	}
	return best
}

func abs(n int64) int64 { return max(n, -n) }
