package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/storage/format"
)

// A recovering node needs a leader to catch up, and two voters have none without the votes of both. So one
// of two may vote while it recovers, once it has heard from every node that it can have made a promise to.

// logEnd is the last entry of a node's log, by which Raft compares candidates.
type logEnd struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

func (e logEnd) compare(other logEnd) int {
	return cmp.Or(cmp.Compare(e.Term, other.Term), cmp.Compare(e.Index, other.Index))
}

func logEndOf(r *raft.Raft) logEnd {
	stats := r.Stats()
	number := func(key string) uint64 {
		n, _ := strconv.ParseUint(stats[key], 10, 64) // as Raft has just formatted it
		return n
	}
	if number("last_log_index") < number("last_snapshot_index") {
		return logEnd{number("last_snapshot_term"), number("last_snapshot_index")}
	}
	return logEnd{number("last_log_term"), number("last_log_index")}
}

// voteFloor stands in for what a recovering node has forgotten. A log that reaches end has all that was
// committed with the node's help, and the node has voted in no later term than this.
type voteFloor struct {
	end  logEnd
	term uint64
}

// admits is false without a floor.
func (f *voteFloor) admits(candidate logEnd, term uint64) bool {
	return f != nil && candidate.compare(f.end) >= 0 && term > f.term
}

// seekVoteFloor is given the answers of the nodes that a recovering one knows, and adds those of the members that they name.
func (g *group) seekVoteFloor(m *member, answers map[string]answer) {
	me, cluster := g.config.ID, m.meta.read().cluster
	unasked := maps.Clone(newestLog(cluster, answers).Peers)
	var holders []string
	if s := g.record(); s != nil && unasked != nil {
		holders = s.Holders()
		maps.Copy(unasked, g.node.addressesOf(holders))
	}
	maps.DeleteFunc(unasked, func(id, _ string) bool { _, asked := answers[id]; return asked || id == me })
	maps.Copy(answers, g.askAll(g.running, unasked))

	floor := planVoteFloor(me, cluster, holders, answers)
	if floor == nil {
		return
	}
	if first := m.floor.Load(); first != nil {
		floor.term = first.term // or each election would raise it to its own term
	}
	m.floor.Store(floor)
}

func newestLog(cluster string, answers map[string]answer) (newest handshake) {
	for _, a := range answers {
		if a.remembers(cluster) && a.LogEnd != nil && (newest.LogEnd == nil || a.LogEnd.compare(*newest.LogEnd) > 0) {
			newest = a.handshake
		}
	}
	return newest
}

// planVoteFloor returns nil unless the newest log makes the node one of two voters, and all its other members answer.
// Learners count, since one may have been promoted in a later entry, or demoted in one that is not committed.
// So do the holders that the placement map names. In format 1 a voter may have been removed without being demoted.
//
// A learner need not have its data, as a new one has none. If it has lost that as a voter, a majority is lost anyway.
func planVoteFloor(me, cluster string, holders []string, answers map[string]answer) *voteFloor {
	newest := newestLog(cluster, answers)
	if len(newest.Voters) != 2 || !slices.Contains(newest.Voters, me) || newest.activeFormat() == format.V1 {
		return nil
	}
	for _, id := range slices.AppendSeq(slices.Clone(holders), maps.Keys(newest.Peers)) {
		a, asked := answers[id]
		votes := slices.Contains(newest.Voters, id) || slices.Contains(a.Voters, id)
		if id != me && (!asked || a.err != nil || (votes && !a.remembers(cluster))) {
			return nil
		}
	}
	floor := &voteFloor{end: *newest.LogEnd}
	for _, a := range answers {
		if !a.remembers(cluster) {
			continue
		}
		if a.LogEnd == nil { // it knows of a leader
			return nil
		}
		floor.term = max(floor.term, a.Term)
	}
	return floor
}
