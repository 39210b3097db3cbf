package cluster

import (
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// ready is [Node.Ready] for one shard.
func (g *group) ready() error {
	m, leader := g.member.Load(), g.leaders.current().leader
	if m == nil {
		return g.leaderless()
	}
	switch unfit := g.unfit(m); {
	case unfit != nil:
		return unfit
	case leader == "":
		return g.leaderless()
	case leader == g.config.ID && g.serving.Load() == nil:
		return api.ErrUnavailable.Withf("node %q is taking the lead: try again", g.config.ID)
	case leader != g.config.ID && uint64(m.replica.Applied()) < m.readyAt.Load():
		return api.ErrUnavailable.Withf("node %q is catching up with the leader: use another node meanwhile", g.config.ID)
	}
	return nil
}

// unfit returns why the node can neither lead nor count as a whole copy, or nil.
func (g *group) unfit(m *member) error {
	id, wrong, unreadable := g.config.ID, m.wrong.Load(), m.unreadable.Load()
	switch {
	case m.replica.Watch().Hangs():
		return api.ErrUnavailable.Withf("the disk of node %q hangs: check the disk, and use another node", id)
	case wrong != nil:
		return api.ErrUnavailable.Withf("the data of node %q is wrong, and it will copy the cluster's once a majority of the others has it all: %v", id, *wrong)
	case unreadable != nil:
		return api.ErrUnavailable.Withf("node %q cannot read its journal: %v", id, unreadable)
	case m.logs.full.Load():
		return errFull(id)
	case m.paused.Load():
		return api.ErrUnavailable.Withf("node %q is about to copy the cluster's data: use another node meanwhile", id)
	case m.recovering():
		return errRecovering(id)
	}
	return nil
}

// warning returns the gravest thing that an operator should know of a node that runs, if any.
func (g *group) warning(m *member, d *diskUse) string {
	unfit, dispute, damage := g.unfit(m), g.dispute.Load(), m.replica.Shard().DamageConcerns()
	switch {
	case m.isFull():
		return errFull(g.config.ID).Error()
	case unfit != nil:
		return unfit.Error()
	case d != nil && d.Free < m.replica.Reserve():
		return fmt.Sprintf("the disk of node %q is nearly full, with %d MiB free, which is below min_free, so publishes are refused: free some space there, or consume or purge queues", g.config.ID, d.Free>>20)
	case dispute != nil:
		return dispute.Error()
	case len(damage) > 0:
		return damage[0].Detail
	}
	return ""
}

// diskUse is in bytes.
type diskUse struct {
	Free int64 `json:"free"`
	Logs int64 `json:"logs"`
}

// diskUse returns nil if the disk does not say.
func (m *member) diskUse() *diskUse {
	if m.replica.Watch().Hangs() {
		return nil
	}
	logs, free, err := m.replica.Usage()
	if err != nil {
		return nil
	}
	return &diskUse{free, logs}
}

// isFull reports whether the journal, a checkpoint or a copy from the leader finds no free space.
func (m *member) isFull() bool { return m.logs.full.Load() || m.copyFull.Load() || m.replica.IsFull() }

func errFull(id string) error {
	return api.ErrUnavailable.Withf("the disk of node %q is full, so it keeps no copy of new changes: free some space there, or consume or purge queues", id)
}

// Ready returns why the node should be sent no clients, or nil. After a start it is not ready until it has
// caught up, so that a rolling restart can wait for that. With shards, one that has no leader does not count.
func (n *Node) Ready() error {
	id, plan := n.config.ID, n.plan()
	switch me := plan.Node(id); {
	case !n.Placement().IsUsed() || n.running.Err() != nil:
		return n.root.ready()
	case n.ControlCopy() == nil || !n.keeper.opened.Load():
		return api.ErrUnavailable.Withf("node %q has yet to open its shards: use another node meanwhile", id)
	case me == nil || me.State == placement.Removing:
		return api.ErrUnavailable.Withf(`node %q has been removed from its cluster: stop it, or run "fanlog cluster add"`, id)
	}
	if err := n.ControlCopy().CheckAccounts(n.running); err != nil {
		return err
	}
	caughtUp := n.caughtUp.Load()
	for _, g := range n.groups() {
		m := g.member.Load()
		if m != nil && (m.replica.Watch().Hangs() || m.logs.full.Load()) {
			return g.unfit(m)
		}
		if view := g.leaders.current(); caughtUp || g.isElsewhere() || (view.leader == "" && time.Since(view.since) > startingTime) {
			continue
		}
		if err := g.ready(); err != nil {
			return api.ErrUnavailable.Withf("%s: %v", n.describe(g.shard), err)
		}
	}
	if n.control.confirmed.Load() != nil {
		n.caughtUp.Store(true)
	}
	return nil
}

// startingTime is how long a replica that has just been started may take to hear of a leader, if there is one.
const startingTime = 10 * electionTimeout
