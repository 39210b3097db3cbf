package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// monitorMembers asks the members how they are, and acts on that, for as long as a leader's broker serves.
func (g *group) monitorMembers(ctx context.Context, l *leadership, b *broker.Broker) {
	goal := l.member.replica.Applied()
	for ordered := (*order)(nil); l.isCurrent(); {
		answers := g.askMembers(ctx)
		if ctx.Err() != nil {
			return
		}
		delete(answers, g.config.ID)
		b.Shard().NoteFullestReplica(fullest(answers))
		g.promoteLearners(l, goal, answers)
		if ordered != nil {
			l.obey(*ordered, answers)
		}
		if g.agreeOnFormat(b.Shard().Format(), answers) {
			break
		}
		l.handOverIfSlow(answers)
		goal = l.member.replica.Applied()
		ordered = l.awaitRound(ctx, answers)
	}
	b.Shard().Resign()
}

// idleRounds is how many rounds a shard other than 0 may leave out while nothing happens to it.
const idleRounds = 10

// awaitRound returns when the members are to be asked again, which an order makes sooner.
func (l *leadership) awaitRound(ctx context.Context, answers map[string]answer) *order {
	g, applied := l.group, l.member.replica.Applied()
	node, free := fullest(answers)
	mayIdle := g.shard != placement.Root && len(voters(servers(l.raft))) == len(servers(l.raft)) && (node == "" || free > 2*l.member.replica.Reserve())
	for range idleRounds {
		pause := 2 * electionTimeout
		if mayIdle {
			pause = untilTick(pause)
		}
		select {
		case o := <-g.orders:
			return &o
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		if !mayIdle || l.member.replica.Applied() != applied {
			break
		}
	}
	return nil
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
func (g *group) promoteLearners(l *leadership, goal journal.Index, answers map[string]answer) {
	if !g.changing.TryLock() {
		return // until the next round
	}
	defer g.changing.Unlock()
	for _, s := range servers(l.raft) {
		a := answers[string(s.ID)]
		caughtUp := s.Suffrage != raft.Voter && a.remembers(l.member.meta.read().cluster) && a.Applied >= goal
		if plan := g.record(); plan != nil && !slices.Contains(plan.Nodes, string(s.ID)) {
			continue
		}
		if caughtUp && l.await(l.raft.AddVoter(s.ID, s.Address, 0, enqueueTime)) == nil {
			g.logger.Info("a node has caught up, and now votes", "peer", s.ID)
		}
	}
}
