package cluster

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// monitorMembers asks the members how they are, and acts on that, for as long as a leader's broker serves.
func (n *Node) monitorMembers(ctx context.Context, l *leadership, b *broker.Broker) {
	goal := l.member.replica.Applied()
	for l.isCurrent() {
		answers := n.askMembers(ctx)
		if ctx.Err() != nil {
			return
		}
		delete(answers, n.config.ID)
		b.Shard().NoteFullestReplica(fullest(answers))
		n.promoteLearners(l, goal, answers)
		if n.agreeOnFormat(b.Shard().Format(), answers) {
			break
		}
		l.handOverIfSlow(answers)
		goal = l.member.replica.Applied()
		backoff.Sleep(ctx, 2*electionTimeout)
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
func (n *Node) promoteLearners(l *leadership, goal journal.Index, answers map[string]answer) {
	if !n.changing.TryLock() {
		return // until the next round
	}
	defer n.changing.Unlock()
	for _, s := range servers(l.raft) {
		a := answers[string(s.ID)]
		caughtUp := s.Suffrage != raft.Voter && a.remembers(l.member.meta.read().cluster) && a.Applied >= goal
		if caughtUp && l.await(l.raft.AddVoter(s.ID, s.Address, 0, enqueueTime)) == nil {
			n.logger.Info("a node has caught up, and now votes", "peer", s.ID)
		}
	}
}
