package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// monitorMembers asks the members how they are, and acts on that, for as long as a leader's broker serves.
func (n *Node) monitorMembers(ctx context.Context, t *leadership, b *broker.Broker) {
	goal := t.member.replica.Applied()
	for t.isCurrent() {
		answers := n.askMembers(ctx)
		if ctx.Err() != nil {
			return
		}
		delete(answers, n.config.ID)
		b.Shard().NoteFullestReplica(fullest(answers))
		n.promoteLearners(t, goal, answers)
		if n.agreeOnFormat(b.Shard().Format(), answers) {
			break
		}
		t.handOverIfSlow(answers)
		goal = t.member.replica.Applied()
		select {
		case <-time.After(2 * electionTimeout):
		case <-ctx.Done():
		}
	}
	b.Shard().Resign()
}

// fullest returns the node with the least free space, of those that say.
func fullest(answers map[string]answer) (node string, free int64) {
	for _, id := range slices.Sorted(maps.Keys(answers)) {
		if a := answers[id]; a.err == nil && a.Disk != nil && (node == "" || a.Disk.Free < free) {
			node, free = id, a.Disk.Free
		}
	}
	return node, free
}

// promoteLearners gives a vote to each that has applied all that the leader had a
// moment ago. Before that, the cluster would wait for it.
func (n *Node) promoteLearners(t *leadership, goal journal.Index, answers map[string]answer) {
	if !n.changing.TryLock() {
		return // until the next round
	}
	defer n.changing.Unlock()
	for _, s := range servers(t.raft) {
		a := answers[string(s.ID)]
		caughtUp := s.Suffrage != raft.Voter && a.remembers(t.member.meta.read().cluster) && a.Applied >= goal
		if caughtUp && t.await(t.raft.AddVoter(s.ID, s.Address, 0, enqueueTime)) == nil {
			n.logger.Info("a node has caught up, and now votes", "peer", s.ID)
		}
	}
}
