package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// Raft trusts a node to remember its term and the entries that it has acknowledged. One
// with an empty folder may have promised both in an earlier life, so it recovers in two steps:
//
//  1. Before it joins, it learns the term from so many voters that one of them was in any
//     majority with it. So it never helps a deposed leader to commit.
//  2. It does not vote until it has all that a serving leader had after it joined. So it
//     never elects a node that lacks what it had acknowledged. One of two voters
//     cannot wait for a leader, and makes sure of that in another way (votefloor.go).
//
// Neither is needed while the founder has yet to lead, as nothing has been promised.

// unknownIndex is the [metadata.catchUp] of a node that is recovering.
const unknownIndex journal.Index = math.MaxUint64

// recovering goes by the journal, as Raft does. After a snapshot the state is further on.
func (m *member) recovering() bool { return m.replica.Journal().Last() < m.meta.read().catchUp }

func errRecovering(id string) error {
	return api.ErrUnavailable.Withf("node %q is copying the cluster's data, and does not vote until it has caught up", id)
}

// askOtherMembers adds the answers of the members that the node's own peers leave out.
func (g *group) askOtherMembers(cluster string, answers map[string]answer) {
	others := maps.Clone(furthestAhead(cluster, answers).Peers)
	for _, a := range answers {
		if others == nil && a.err == nil && a.Cluster == cluster { // a node without shard 0 knows who has it
			others = maps.Clone(a.Peers)
		}
	}
	maps.DeleteFunc(others, func(id, _ string) bool { return id == g.config.ID || g.config.Peers[id] != "" })
	maps.Copy(answers, g.askAll(g.running, others))
}

// remembers reports whether a node can vouch for its cluster's term.
func (a answer) remembers(cluster string) bool {
	return a.err == nil && a.Cluster == cluster && !a.isRecovering()
}

func furthestAhead(cluster string, answers map[string]answer) (furthest handshake) {
	for _, id := range slices.Sorted(maps.Keys(answers)) {
		if a := answers[id]; a.remembers(cluster) && a.Applied > furthest.Applied {
			furthest = a.handshake
		}
	}
	return furthest
}

// planJoining returns the metadata with which a node may join a cluster, or whom it must wait for.
func planJoining(me, cluster string, answers map[string]answer) (metadata, error) {
	var term uint64
	for _, a := range answers {
		if a.remembers(cluster) && a.isFounding() {
			return metadata{cluster: cluster}, nil
		}
		if a.err == nil && a.Cluster == cluster {
			term = max(term, a.Term)
		}
	}
	ids := furthestAhead(cluster, answers).voters()
	if len(ids) == 0 {
		return metadata{}, fmt.Errorf("no node that has the data of cluster %.40s answers", cluster)
	}
	heard, silent := 0, []string(nil)
	for _, id := range ids {
		switch {
		case id == me:
		case answers[id].remembers(cluster):
			heard++
		default:
			silent = append(silent, id)
		}
	}
	if heard <= len(ids)-majority(len(ids)) {
		return metadata{}, fmt.Errorf(`a node with an empty folder must first hear from more of the voters that have their data: bring back %s, `+
			`or, if a majority has lost its data, run "fanlog cluster detach" on a survivor`, strings.Join(silent, " or "))
	}
	return metadata{cluster: cluster, catchUp: unknownIndex, values: []value{{key: termKey, number: term}}}, nil
}

func majority(voters int) int { return voters/2 + 1 }

// catchUpGoal is the last entry that the leader of a term had when a recovering node asked it.
type catchUpGoal struct {
	term  uint64
	index journal.Index
}

// finishRecovery gives a recovering node its vote once it has reached its goal.
func (g *group) finishRecovery(m *member, leader string) {
	term := m.raft.Load().CurrentTerm()
	if m.goal.term != term {
		a := g.ask(g.running, leader, g.contacts()[leader])
		if a.err != nil || !a.Serving || (a.Term != term && !a.isOfFormat1()) {
			return
		}
		m.goal = catchUpGoal{term, max(a.Last, a.Applied)}
	}
	if m.raft.Load().AppliedIndex() < uint64(m.goal.index) {
		return
	}
	m.goal = catchUpGoal{}
	if err := m.meta.change(func(f *metadata) { f.catchUp = 0 }); err != nil {
		g.logger.Warn("cannot note that the node has caught up; trying again", "error", err)
		return
	}
	g.logger.Info("this node has caught up, and may vote")
}

// noteLostJournal takes the vote from a node whose journal is gone, until it has caught up:
// it may have acknowledged entries that its state does not cover. This must be saved before
// the replica is opened, which begins a new journal.
func (g *group) noteLostJournal(l *metaStore) error {
	names, err := g.disk.List(datadir.JournalDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(names) > 0 || l.term() <= foundingTerm || l.read().catchUp == unknownIndex {
		return nil
	}
	g.logger.Error("the journal is missing, so this node does not vote until it has caught up", "folder", g.disk.Path(datadir.JournalDir))
	return l.change(func(f *metadata) { f.catchUp = unknownIndex })
}
